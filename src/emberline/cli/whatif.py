"""`emberline whatif`."""

from __future__ import annotations

from collections.abc import Iterator

import click
import msgspec

from emberline.cli.reading import Refusal, read_log, wrapped
from emberline.errors import EmberlineError
from emberline.insight.whatif import Prediction, WhatIf
from emberline.insight.whatif.changes import EXECUTORS_KEY
from emberline.insight.whatif.prediction import TRUSTED_ERROR
from emberline.insight.wording import counted, listed, one_line


def _pair(text: str, option: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not key or not equals:
        raise click.BadParameter(f"{text!r} is not KEY=VALUE.", param_hint=option)
    return key.strip(), value.strip()


@click.command("whatif")
@click.argument("log")
@click.option("--conf", metavar="K=V", multiple=True, help="A setting to change. An empty value unsets it.")
@click.option("--executors", type=click.IntRange(min=1), help="Another number of executors.")
@click.option("--sweep", metavar="K=V1,V2,...", help="Predict for each of these values of one setting.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON: an object, or with --sweep a list of them.")
def command(log: str, conf: tuple[str, ...], executors: int | None, sweep: str | None, as_json: bool) -> None:
    """Predict a run's time under other settings, by replaying it through the scheduler.

    LOG is an event log of Emberline or Spark. The locality wait, executors and their cores, SQL's shuffle partitions,
    cache memory, speculation and pool mode can be changed.
    """
    changes = dict(_pair(text, "--conf") for text in conf) | ({EXECUTORS_KEY: str(executors)} if executors else {})
    variants = [changes]
    if sweep is not None:
        key, values = _pair(sweep, "--sweep")
        variants = [changes | {key: value.strip()} for value in values.split(",")]
    app = read_log(log)
    if not app.tasks:
        raise Refusal(f"No task ran in {log}, so there is nothing to replay.")
    try:
        what_if = WhatIf(app)
        predictions = [what_if.predict(variant) for variant in variants]
    except EmberlineError as error:
        raise Refusal(one_line(str(error), 1000)) from None
    if as_json:
        click.echo(msgspec.json.format(msgspec.json.encode(predictions[0] if sweep is None else predictions)).decode())
    else:
        click.echo("\n".join(_lines(predictions)))


def _lines(predictions: list[Prediction]) -> Iterator[str]:
    first = predictions[0]
    yield "Time during which a job was running:"
    yield f"  measured  {first.measured_s:9.2f} s"
    yield f"  replayed  {first.replayed_s:9.2f} s  with nothing changed: an error of {first.replay_error:+.1%}"
    for prediction in predictions:
        if prediction.changes:
            yield _row(prediction)
    if not first.is_trustworthy:
        warning = f"The replay is over {TRUSTED_ERROR:.0%} off with nothing changed, which is too far to trust it."
        yield click.style(f"\n{warning}", fg="yellow", bold=True)
    if not first.changes:
        yield "\nGive --conf, --executors or --sweep to predict a change."
    yield "\nWhat the replay cannot model:"
    limits = dict.fromkeys(line for prediction in predictions for line in prediction.not_modelled)
    yield from (click.style(wrapped(one_line(line), "  - "), dim=True) for line in limits)


def _row(prediction: Prediction) -> str:
    change = prediction.predicted_s / prediction.replayed_s - 1 if prediction.replayed_s else 0.0
    settings = " ".join(f"{key}={value}" if value else f"{key} unset" for key, value in prediction.changes.items())
    levels = listed(f"{count:,} {level}" for level, count in prediction.tasks_by_level.items())
    detail = click.style(f"({counted(prediction.executors, 'executor')}; {levels})", dim=True)
    figure = click.style(f"predicted {prediction.predicted_s:9.2f} s  {change:+5.0%}", bold=True)
    return f"  {figure}  {one_line(settings)}  {detail}"
