"""The template environment. It escapes every value, and no template may undo that."""

from __future__ import annotations

import re
from datetime import UTC, datetime
from functools import cache, partial
from typing import Any
from urllib.parse import quote, urlencode

import jinja2
from starlette.requests import Request
from starlette.responses import HTMLResponse

from emberline.insight import wording
from emberline.insight.analysis import summaries
from emberline.insight.analysis.failures import failure_summary

Context = dict[str, Any]

_FOLDERS = re.compile(r"(?<= at )(?:[A-Za-z]:)?[^:]*[/\\](?=[^/\\]+:\d+$)")


def render(request: Request, template: str, context: Context, status: int = 200) -> HTMLResponse:
    page = _environment().get_template(f"{template}.html").render(context, link=partial(_link, request))
    return HTMLResponse(page.encode(errors="replace"), status)


def _link(request: Request, **changes: object) -> str:
    """This page's address with some of its query changed; None removes a parameter."""
    query = {**request.query_params, **changes}
    return "?" + urlencode({name: value for name, value in query.items() if value is not None})


def _short_site(call_site: str) -> str:
    """`collect at /app/job.py:15` without the folders."""
    return _FOLDERS.sub("", wording.one_line(call_site, 300))


def _percent(part: float, whole: float) -> str:
    return f"{min(100, max(0, 100 * part / whole)) if whole > 0 else 0:.3f}%"


def _utc(time: float) -> str:
    return datetime.fromtimestamp(time, UTC).isoformat(timespec="milliseconds")


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("emberline.ui"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters |= {
        "duration": wording.duration,
        "size": wording.size,
        "counted": wording.counted,
        "one_line": wording.one_line,
        "number": "{:,}".format,
        "short_site": _short_site,
        "percent": _percent,
        "utc": _utc,
        "segment": partial(quote, safe=""),
        "level_words": summaries.level_words,
        "end_message": summaries.end_message,
        "failure_summary": failure_summary,
    }
    return environment
