"""`emberline trace`, and the traces that `emberline submit --trace` prints."""

from __future__ import annotations

import json
from pathlib import Path

import click

from emberline.cli.reading import Refusal, read_log, write_file
from emberline.insight.trace import to_chrome, to_mermaid, to_text, trace_job
from emberline.insight.wording import counted

_JOBS_AFTER_SUBMIT = 20


@click.command("trace")
@click.argument("log")
@click.option("--job", type=int, metavar="N", help="The job to trace.  [default: the first]")
@click.option("--format", "form", type=click.Choice(["text", "mermaid", "chrome"]), default="text", show_default=True)
@click.option(
    "--all", "everything", is_flag=True, help="Show every task of a large job. The chrome format always does."
)
@click.option("--output", "-o", type=click.Path(dir_okay=False, path_type=Path), help="Write to this file.")
def command(log: str, job: int | None, form: str, everything: bool, output: Path | None) -> None:
    """Show one job's path through threads and processes.

    LOG is an event log of Emberline or Spark. A run with spark.emberline.trace=true gives the finest steps.
    """
    app = read_log(log)
    job_id = next(iter(app.jobs), 0) if job is None else job
    try:
        trace = trace_job(app, job_id, summarise=not everything and form != "chrome")
    except LookupError as error:
        raise Refusal(" ".join([str(error), *app.notes])) from None
    trace.notes += app.notes
    if job is None and len(app.jobs) > 1:
        trace.notes.append(f"The log has {counted(len(app.jobs), 'job')}; choose another with --job.")
    text = (
        json.dumps(to_chrome(trace)) if form == "chrome" else to_mermaid(trace) if form == "mermaid" else to_text(trace)
    )
    if output:
        write_file(output, text + "\n")
    else:
        click.echo(text)


def print_traces(log_dir: str) -> None:
    """Trace the jobs of every log in a folder, on standard error, which keeps the program's own output apart."""
    apps = [read_log(str(log)) for log in sorted(Path(log_dir).glob("[!.]*"))]
    jobs = [(app, job_id) for app in apps for job_id in app.jobs]
    for app, job_id in jobs[:_JOBS_AFTER_SUBMIT]:
        click.echo(f"\n{to_text(trace_job(app, job_id))}", err=True)
    if len(jobs) > _JOBS_AFTER_SUBMIT:
        rest = counted(len(jobs) - _JOBS_AFTER_SUBMIT, "more job")
        click.echo(f"\n{rest} ran. Keep the event log, and use `emberline trace LOG --job N`.", err=True)
    elif not jobs:
        click.echo("The program ran no job, so there is nothing to trace.", err=True)
