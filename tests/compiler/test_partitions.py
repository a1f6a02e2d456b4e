"""Functions of whole partitions: those that treat each record by itself are compiled, and the others are left alone."""

import pytest

from emberline.frontend.partitions import recordwise
from emberline.fusion.run import batches
from tests.compiler.harness import Program, agrees, outcome
from tests.fusion.reference import batched

LINES = ["1,a", "#", "22,b", "x,c", "3,"]

PARSE = """
def parse(index, lines):
    "A docstring."
    import math
    separator = ","
    for line in lines:
        if line.startswith("#"):
            continue
        try:
            number = int(line.split(separator)[0])
        except ValueError:
            yield index, -1.0
        else:
            for divisor in (1, 2, 3):
                if divisor > number:
                    break
                yield index, math.sqrt(number / divisor)
"""


@pytest.mark.parametrize(
    "text",
    [
        PARSE + "steps = [Filter(len), MapPartition(parse), MapValues(abs)]",
        "steps = [MapPartition(lambda _, lines: (line.upper() for line in lines if len(line) > 1))]",
        "steps = [MapPartition(lambda _, x: map(len, filter(None, x))), MapPartition(lambda i, y: (n + i for n in y))]",
        "def f(_, lines):\n  short = (x[:2] for x in lines)\n  yield from short\nsteps = [MapPartition(f)]",
    ],
)
def test_a_lazy_loop_over_the_input_is_compiled(text):
    agrees(text, LINES, ["1_0,a", "9" * 30, None])


@pytest.mark.parametrize(
    "body",
    [
        "n = 0\nfor x in xs:\n  n += 1\n  yield n",
        "seen = set()\nfor x in xs:\n  if x not in seen:\n    seen.add(x)\n    yield x",
        "for x in xs:\n  try:\n    n = int(x)\n  except TypeError:\n    pass\n  yield n",
        "for x in xs:\n  if x:\n    last = x\n  yield last",
        "for x in xs:\n  for y in x:\n    pass\n  yield y",
        "for x in xs:\n  if not x:\n    break\n  yield x",
        "for x in xs:\n  if not x:\n    return\n  yield x",
        "for x in xs:\n  yield x, next(xs)",
        "for x in xs:\n  yield x\nyield 'end'",
        "for x in xs:\n  yield x\nelse:\n  yield 'end'",
        "yield 'start'\nfor x in xs:\n  yield x",
        "print('connect')\nfor x in xs:\n  yield x",
        "k = 1\nfor k in xs:\n  yield k",
        "for x in xs:\n  print(x)",
        "return [x for x in xs]",
        "return enumerate(xs)",
        "return (x for x in xs for y in xs)",
        "return ((last := x) for x in xs)",
        "return map(make(), xs)",
        "ys = (x for x in xs)\nreturn (x for x in xs)",
        "return csv.reader(x.strip() for x in xs)",
        "return csv.DictReader(xs)",
    ],
)
def test_one_that_carries_something_from_record_to_record_is_not_cut(body):
    program = Program("def f(xs):\n  " + body.replace("\n", "\n  "))
    assert recordwise(program.names["f"], False, program.options.source_text) is None


@pytest.mark.parametrize(
    "call", ["csv.reader(lines, delimiter=';')", "(row[-1] for row in csv.reader(lines, delimiter=';'))"]
)
@pytest.mark.parametrize("place", [0, 7, 8, 127, 200])
def test_a_row_of_csv_may_go_on_in_the_next_line(call, place):
    lines = ['a;"b;c"', "d;e"] * 150
    lines[place:place] = ['a;"open', "still open", 'closed";z']
    Program(f"steps = [MapPartition(lambda _, lines: {call})]").check(lines)


SKIPPING = [
    "skip = lambda n, lines: itertools.islice(lines, 1, None) if n == 0 else lines",
    "def skip(n, lines):\n  if n == 0:\n    next(lines)\n  return lines",
    "def skip(n, lines):\n  if n == 0:\n    next(lines, None)\n  for line in lines:\n    yield line + '!'",
]


@pytest.mark.parametrize("definition", SKIPPING)
@pytest.mark.parametrize("partition", [0, 2])
def test_skipping_a_header_does_not_keep_the_other_lines_from_the_kernel(definition, partition):
    program = Program(f"{definition}\nsteps = [MapPartition(skip), Map(str.upper)]")
    program.options = program.options._replace(partition=partition)
    made, execution = program.run(LINES)
    assert made == outcome(lambda: map(str.upper, program.names["skip"](partition, iter(LINES))))
    assert execution.compiled == len(LINES) - (partition == 0)


def test_a_missing_header_still_raises():
    program = Program(f"{SKIPPING[1]}\nsteps = [MapPartition(skip), Map(str.upper)]")
    with pytest.raises(RuntimeError, match="StopIteration"):
        batches(program.steps, batched([]), program.options._replace(partition=0))
