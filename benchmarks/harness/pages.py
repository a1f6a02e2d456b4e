"""Puts results into Markdown pages, between `<!-- benchmark: NAME -->` and `<!-- end -->`.

NAME is a suite, or `summary`. The table of a suite that has no results is left as it is.
"""

import re

from harness.report import markdown, only, problems, summary

_MARKED = re.compile(r"(<!-- benchmark: (\w+) -->\n).*?(?=<!-- end -->)", re.DOTALL)


def update(page, report):
    def table(marked):
        opening, name = marked.groups()
        fresh = summary(report) if name == "summary" else markdown(only(report, [name]))
        return f"{opening}\n{fresh}\n" if fresh else marked[0]

    if problems(report):
        raise ValueError(f"{page} is left as it was, since runs failed or answers differ.")
    text, count = _MARKED.subn(table, page.read_text(encoding="utf-8"))
    if not count:
        raise ValueError(f"{page} has no place for a table. Mark one with <!-- benchmark: SUITE --> and <!-- end -->.")
    page.write_text(text, encoding="utf-8")
