"""`emberline compare`."""

from __future__ import annotations

from collections.abc import Iterator

import click
import msgspec

from emberline.cli.reading import read_log, wrapped
from emberline.insight.compare import Change, Comparison, compare
from emberline.insight.compare.comparison import Figures
from emberline.insight.wording import duration, listed, one_line, size

_SIZES = {
    "input": "input_bytes",
    "shuffle read": "shuffle_read_bytes",
    "shuffle write": "shuffle_write_bytes",
    "spill": "spilled_bytes",
    "output": "output_bytes",
}
_TIMES = {
    "wall time": "wall_s",
    "  in stages": "stages_s",
    "  waiting for executors": "executor_wait_s",
    "  driver only": "driver_s",
    "core time used": "used_core_s",
    "core time idle": "idle_core_s",
}
_NOTABLE = 0.05  # a smaller change in a stage's data is not mentioned


@click.command("compare")
@click.argument("before")
@click.argument("after")
@click.option(
    "--top", type=click.IntRange(min=1), default=10, help="How many queries and stages to print. Default: 10."
)
@click.option("--json", "as_json", is_flag=True, help="Print the whole comparison as JSON.")
def command(before: str, after: str, top: int, as_json: bool) -> None:
    """Say what changed between two runs: settings, data sizes and time.

    BEFORE and AFTER are event logs of Emberline or Spark. Their queries and stages are matched, and the largest
    changes come first.
    """
    comparison = compare(read_log(before), read_log(after))
    as_text = "\n".join(_lines(comparison, top))
    click.echo(msgspec.json.format(msgspec.json.encode(comparison)).decode() if as_json else as_text)


def _lines(comparison: Comparison, top: int) -> Iterator[str]:
    old, new = comparison.before, comparison.after
    for label, run in (("Before", old), ("After", new)):
        yield f"{label:7}{click.style(run.app_name, bold=True)} ({run.app_id}) · {run.engine}"
        yield from (click.style(wrapped(one_line(note), " " * 7), dim=True) for note in run.notes)
    yield click.style(f"\n{'':24}{'before':>11}{'after':>11}{'change':>12}", dim=True)
    for label, field in _TIMES.items():
        a, b = getattr(old.account, field), getattr(new.account, field)
        yield f"{label:24}{duration(a):>11}{duration(b):>11}{_signed(b - a):>12}"
    for label, a, b in (("cores", old.most_cores, new.most_cores), ("tasks", old.totals.tasks, new.totals.tasks)):
        yield f"{label:24}{a:>11,}{b:>11,}{b - a:>+12,}"
    for label, field in _SIZES.items():
        a, b = getattr(old.totals, field), getattr(new.totals, field)
        if a or b:
            yield f"{label:24}{size(a):>11}{size(b):>11}{f'{b / a - 1:+.0%}' if a else 'new':>12}"
    yield click.style("\nSettings" if comparison.settings else "\nThe settings are the same.", bold=True)
    for setting in comparison.settings:
        values = (one_line("unset" if value is None else value, 80) for value in (setting.before, setting.after))
        yield f"  {setting.key}: {' -> '.join(values)}"
    for title, changes in (("Queries", comparison.queries), ("Stages", comparison.stages)):
        if changes:
            yield click.style(f"\n{title}" + (f" ({top} of {len(changes):,})" if len(changes) > top else ""), bold=True)
            yield from (line for change in changes[:top] for line in _change_lines(change))


def _signed(seconds: float) -> str:
    return ("-" if seconds < 0 else "+") + duration(abs(seconds))


def _change_lines(change: Change) -> Iterator[str]:
    cost = click.style(f"{_signed(change.change_s):>10}", fg="red" if change.change_s > 0 else "green", bold=True)
    yield f"{cost}  {change.name}"
    if change.before and change.after:
        facts = [f"{duration(change.before.seconds)} -> {duration(change.after.seconds)}"]
        facts += _differences(change.before, change.after)
        facts += [f"now has {listed(change.operators_added)}"] if change.operators_added else []
        facts += [f"no longer has {listed(change.operators_removed)}"] if change.operators_removed else []
        text = f"{change.kind} {change.before_id} -> {change.after_id}: {'; '.join(facts)}"
    else:
        text = (
            f"{change.kind} {change.before_id}: only before"
            if change.before
            else f"{change.kind} {change.after_id}: new"
        )
    yield click.style(wrapped(text, " " * 12), dim=True)


def _differences(before: Figures, after: Figures) -> Iterator[str]:
    if before.tasks != after.tasks:
        yield f"tasks {before.tasks:,} -> {after.tasks:,}"
    if before.failed_tasks != after.failed_tasks:
        yield f"failed {before.failed_tasks:,} -> {after.failed_tasks:,}"
    for label, field in _SIZES.items():
        a, b = getattr(before, field), getattr(after, field)
        if abs(a - b) > _NOTABLE * a:
            yield f"{label} {size(a)} -> {size(b)}"
