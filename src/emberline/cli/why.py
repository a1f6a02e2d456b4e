"""`emberline why`."""

from __future__ import annotations

import click
import msgspec

from emberline.cli.reading import Refusal, read_log, wrapped
from emberline.insight.why import explain_block, explain_stage, explain_task


@click.command("why")
@click.argument("log")
@click.option("--task", type=int, metavar="ID", help="Why this task ran where and when it did.")
@click.option("--stage", type=int, metavar="ID", help="How this stage's tasks were placed.")
@click.option("--block", metavar="NAME", help="Who stored, read, evicted and recomputed a block such as rdd_3_0.")
@click.option("--json", "as_json", is_flag=True, help="Print the answer as JSON.")
def command(log: str, task: int | None, stage: int | None, block: str | None, as_json: bool) -> None:
    """Explain a task's placement, a stage, or a block's life.

    LOG is an event log of Emberline or Spark: a file, a rolling log's folder, or an fsspec URL.
    """
    if [task, stage, block].count(None) != 2:
        raise click.UsageError("Give exactly one of --task, --stage and --block.")
    app = read_log(log)
    try:
        if task is not None:
            answer = explain_task(app, task)
        elif stage is not None:
            answer = explain_stage(app, stage)
        else:
            answer = explain_block(app, block or "")
    except LookupError as error:
        raise Refusal(" ".join([str(error), *app.notes])) from None
    if as_json:
        click.echo(msgspec.json.encode(answer))
    else:
        click.secho(answer.title, bold=True)
        click.echo("\n".join(wrapped(line, "- ") for line in (*answer.lines, *app.notes)))
