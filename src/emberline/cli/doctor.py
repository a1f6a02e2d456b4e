"""`emberline doctor`."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import click
import msgspec

from emberline.cli.reading import read_log, wrapped, write_file
from emberline.insight.doctor import FINDING_IDS, Report, diagnose
from emberline.insight.wording import duration, listed


def _parse_ids(context: click.Context, parameter: click.Parameter, values: tuple[str, ...]) -> set[str]:
    ids = {name.strip() for value in values for name in value.split(",")}
    if unknown := sorted(ids - {*FINDING_IDS, "any"}):
        raise click.BadParameter(
            f"no finding is called {listed(map(repr, unknown))}. Use any, {', '.join(FINDING_IDS)}."
        )
    return set(FINDING_IDS) if "any" in ids else ids


@click.command("doctor")
@click.argument("log")
@click.option("--json", "as_json", is_flag=True, help="Print the report as JSON.")
@click.option("--html", "html_path", type=click.Path(dir_okay=False, path_type=Path), help="Write a one-file report.")
@click.option(
    "--fail-on",
    metavar="ID",
    multiple=True,
    callback=_parse_ids,
    help="Exit with status 1 if this finding is made. Repeat it, use commas, or say 'any'.",
)
def command(log: str, as_json: bool, html_path: Path | None, fail_on: set[str]) -> None:
    """Say what slowed or broke a run, and what to change.

    LOG is an event log of Emberline or Spark: a file, a rolling log's folder, or an fsspec URL.
    """
    app = read_log(log)
    report = diagnose(app)
    if html_path:
        from emberline.insight.doctor.html import to_html

        write_file(html_path, to_html(report, app))
    click.echo(msgspec.json.format(msgspec.json.encode(report)).decode() if as_json else "\n".join(_lines(report)))
    if any(finding.id in fail_on for finding in report.findings):
        raise click.exceptions.Exit(1)


def _lines(report: Report) -> Iterator[str]:
    yield f"{click.style(report.app_name, bold=True)} ({report.app_id}) · {report.summary}"
    if not report.findings:
        yield click.style("\nNo findings.", fg="green")
    for rank, finding in enumerate(report.findings, 1):
        cost = f"about {duration(finding.seconds_lost)} lost" if finding.seconds_lost else "cost unknown"
        yield click.style(f"\n{rank}. {finding.id}: {cost}", fg="yellow", bold=True)
        yield click.style(wrapped(finding.title, "   "), bold=True)
        if finding.place:
            yield click.style(f"   {finding.place}", dim=True)
        yield from (wrapped(line, "   - ") for line in finding.evidence)
        yield wrapped(
            f"{finding.fix} {finding.prediction or ''}".rstrip(), click.style("   Fix: ", fg="green", bold=True)
        )
    if report.blind_spots:
        yield "\nWhat this log cannot tell:"
        yield from (click.style(wrapped(line, "   - "), dim=True) for line in report.blind_spots)
