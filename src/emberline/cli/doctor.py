"""`emberline doctor`."""

from __future__ import annotations

import shlex
from collections.abc import Iterator
from pathlib import Path

import click
import msgspec

from emberline.cli.reading import Refusal, load_showing_progress, wrapped, write_file
from emberline.insight.doctor import FINDING_IDS, Report, diagnose
from emberline.insight.doctor.ranking import Ranking, rank
from emberline.insight.logs.source import LogError, SeveralLogsError
from emberline.insight.wording import counted, duration, listed, one_line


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

    LOG is an event log of Emberline or Spark: a file, a rolling log's folder, or a URL. For a folder of logs, its
    applications are ranked by the time that they wasted.
    """
    result = _examine(log, html_path)
    lines = _lines(result) if isinstance(result, Report) else _ranking_lines(result)
    click.echo(msgspec.json.format(msgspec.json.encode(result)).decode() if as_json else "\n".join(lines))
    reports = [result] if isinstance(result, Report) else result.applications
    if any(finding.id in fail_on for report in reports for finding in report.findings):
        raise click.exceptions.Exit(1)


def _examine(log: str, html_path: Path | None) -> Report | Ranking:
    try:
        app = load_showing_progress(log)
    except SeveralLogsError as error:
        if html_path:
            raise Refusal(f"--html reports on one application. {error}") from None
        ranking = rank(log, load_showing_progress)
        if not ranking.applications:
            raise Refusal(f"None of the folder's files can be read. The first: {ranking.skipped[0]}") from None
        return ranking
    except LogError as error:
        raise Refusal(str(error)) from None
    report = diagnose(app)
    if html_path:
        from emberline.insight.doctor.html import to_html

        write_file(html_path, to_html(report, app))
    return report


def _lines(report: Report) -> Iterator[str]:
    yield f"{click.style(report.app_name, bold=True)} ({report.app_id}) · {report.summary}"
    yield from _account_lines(report)
    if not report.findings:
        yield click.style("\nNo findings.", fg="green")
    for number, finding in enumerate(report.findings, 1):
        untimed = "costs cores, not time" if finding.id in ("driver-time", "idle-cores") else "cost unknown"
        cost = f"about {duration(finding.seconds_lost)} lost" if finding.seconds_lost else untimed
        yield click.style(f"\n{number}. {finding.id}: {cost}", fg="yellow", bold=True)
        yield click.style(wrapped(finding.title, "   "), bold=True)
        if finding.place:
            yield click.style(f"   {finding.place}", dim=True)
        yield from (wrapped(line, "   - ") for line in finding.evidence)
        yield wrapped(
            f"{finding.fix} {finding.prediction or ''}".rstrip(), click.style("   Fix: ", fg="green", bold=True)
        )
        yield from _flags(finding.settings, " " * 8)
    if report.sizing:
        yield "\nSizing:"
        for suggestion in report.sizing:
            yield wrapped(suggestion.advice, "   - ")
            yield from _flags(suggestion.settings, " " * 5)
    if report.blind_spots:
        yield "\nWhat this log cannot tell:"
        yield from (click.style(wrapped(line, "   - "), dim=True) for line in report.blind_spots)


def _flags(settings: dict[str, str], indent: str) -> Iterator[str]:
    if flags := [f"--conf {shlex.quote(f'{key}={value}')}" for key, value in settings.items() if value]:
        yield indent + click.style(" ".join(flags), fg="cyan")


def _account_lines(report: Report) -> Iterator[str]:
    account = report.account
    if not account.wall_s:
        return

    def row(label: str, seconds: float, whole_s: float) -> str:
        return f"   {duration(seconds):>9} {seconds / (whole_s or 1):4.0%}  {label}"

    yield f"\nWall time: {duration(account.wall_s)}"
    yield row("waiting for executors", account.executor_wait_s, account.wall_s)
    yield row("driver only", account.driver_s, account.wall_s)
    yield row("stages on the critical path", account.stages_s, account.wall_s)
    for stage in report.critical_path[:3]:
        label = one_line(f"stage {stage.stage_id}: {stage.source}", 88)
        yield click.style(row(f"  {label}", stage.seconds, account.wall_s), dim=True)
    if account.core_s:
        used = f"{account.used_core_s / account.core_s:.0%} used and {account.idle_core_s / account.core_s:.0%} idle"
        yield f"Core time: {duration(account.core_s)}, {used}"


def _ranking_lines(ranking: Ranking) -> Iterator[str]:
    yield f"{counted(len(ranking.applications), 'application')}, by time wasted\n"
    yield click.style(f"{'wasted':>9} {'of':>9} {'idle':>5}  application", dim=True)
    for report in ranking.applications:
        account = report.account
        idle = f"{account.idle_core_s / (account.core_s or 1):.0%}"
        wasted = click.style(f"{duration(report.wasted_s):>9}", bold=True)
        yield f"{wasted} {duration(account.wall_s):>9} {idle:>5}  {one_line(report.app_name, 60)} · {report.log}"
        found = [f"{finding.id} ({duration(finding.seconds_lost)})" for finding in report.findings[:3]]
        yield click.style(f"{'':27}{', '.join(found) or 'no findings'}", dim=True)
    if ranking.skipped:
        yield "\nNot read:"
        yield from (click.style(wrapped(line, "   - "), dim=True) for line in ranking.skipped)
