"""The template environment. It escapes every value, and no template may undo that."""

from __future__ import annotations

import re
from collections.abc import Callable
from datetime import UTC, datetime
from functools import cache, partial
from typing import Any
from urllib.parse import quote, urlencode

import jinja2
from starlette.requests import Request
from starlette.responses import HTMLResponse

from emberline.insight import wording
from emberline.insight.analysis import operators, outcomes, summaries
from emberline.ui.pages import tracebacks

Context = dict[str, Any]

_REFERENCE = re.compile(r"\b(job|stage|task) (\d{1,18})\b")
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


def _figure(spell: Callable[[Any], str]) -> Callable[..., str]:
    """A filter for an amount that may be None. One that is part of a phrase then leaves the whole phrase out."""

    def spelled(amount: float | None, phrase: str | None = None) -> str:
        if amount is None:
            return "" if phrase else "unknown"
        return (phrase or "{}").format(spell(amount))

    return spelled


def _references(text: str) -> list[tuple[str, str | None, str | None]]:
    """A sentence in pieces: some text, then the kind and the number of what it goes on to name."""
    parts = [*_REFERENCE.split(text), None, None]
    return list(zip(parts[::3], parts[1::3], parts[2::3], strict=True))  # type: ignore[arg-type]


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
        "duration": _figure(wording.duration),
        "size": _figure(wording.size),
        "counted": lambda count, noun: "" if count is None else wording.counted(count, noun),
        "one_line": wording.one_line,
        "number": _figure("{:,}".format),
        "short_site": _short_site,
        "percent": _percent,
        "utc": _utc,
        "segment": partial(quote, safe=""),
        "references": _references,
        "end_message": summaries.end_message,
        "application_outcome": outcomes.application_outcome,
        "job_outcome": outcomes.job_outcome,
        "task_outcome": outcomes.task_outcome,
        "executor_outcome": outcomes.executor_outcome,
        "query_label": operators.query_label,
        "pieces": tracebacks.pieces,
        "raised_by": tracebacks.raised_by,
        "fatal_task": tracebacks.fatal_task,
        "cancelled_how": tracebacks.cancelled_how,
    }
    environment.tests["engine_site"] = operators.is_engine_site
    return environment
