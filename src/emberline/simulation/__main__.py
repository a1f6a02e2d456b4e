"""`python -m emberline.simulation --seeds 0:1000`."""

from __future__ import annotations

from collections import Counter

import click

from emberline.simulation.run import SimulationError, run_seed


def _parse_seeds(context: click.Context, parameter: click.Parameter, text: str) -> range:
    first, colon, end = text.partition(":")
    if not first.isdecimal() or (colon and not (end.isdecimal() and int(end) > int(first))):
        raise click.BadParameter("use one seed, such as 7, or a range, such as 0:1000.")
    return range(int(first), int(end) if colon else int(first) + 1)


@click.command()
@click.option("--seeds", default="0:300", metavar="A:B", callback=_parse_seeds, help="From A up to B, or one seed.")
@click.option("--trace", is_flag=True, help="Print every input, command and fault.")
@click.option("--marks", "show_marks", is_flag=True, help="Print how often each outcome and command occurred.")
def main(seeds: range, trace: bool, show_marks: bool) -> None:
    """Run the production scheduler through seeded faults, on a fake clock."""
    if not __debug__:
        raise click.UsageError("The simulator's checks are assertions. Run it without -O.")
    marks: Counter[str] = Counter()
    failed = 0
    for seed in seeds:
        try:
            marks += run_seed(seed, click.echo if trace else None)
        except SimulationError as error:
            if trace:
                raise
            failed += 1
            click.echo(str(error), err=True)
    for name, times in marks.most_common() if show_marks else ():
        click.echo(f"{times:12,} {name}")
    click.echo(f"{len(seeds) - failed:,} of {len(seeds):,} seeds passed.")
    raise click.exceptions.Exit(1 if failed else 0)


if __name__ == "__main__":
    main()
