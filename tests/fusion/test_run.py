import inspect
import itertools
import subprocess
import sys
from operator import add

import numpy as np
import pytest

from emberline.fusion import pacing
from emberline.fusion.run import batches, drain, loop_source, stream
from emberline.fusion.sinks import Append, Combine, Count, Fold
from emberline.fusion.steps import CrossValues, Filter, FlatMap, Item, KeyBy, Map, MapPartition
from emberline.fusion.tracebacks import LOOP_FILE, user_frames
from emberline.records.batch import Objects
from emberline.records.tuples import tuples
from tests.fusion.reference import CALLED, INLINED, batched

MOST = pacing.MOST_RECORDS


@pytest.fixture(params=[CALLED, INLINED], ids=["called", "inlined"])
def options(request):
    return request.param


@pytest.fixture
def clock(monkeypatch):
    """A clock that stands still unless the test moves it."""
    now = [0.0]
    monkeypatch.setattr(pacing, "perf_counter", lambda: now[0])
    return now


def sizes_at_pauses(steps, source, options):
    sink, sizes = Append([]), []

    def pause():
        sizes.append(len(sink.records))
        sink.records.clear()

    drain(steps, source, sink, options, pause)
    return [*sizes, len(sink.records)]


def test_no_steps_leave_the_source_alone(options):
    first, second = Objects([1, 2]), tuples([1], [2])
    assert stream([], first, options) is first
    passed = list(batches([], batched([first, [], second]), options))
    assert [id(batch) for batch in passed] == [id(first), id(second)]


def test_a_plain_list_is_copied(options):
    records = [1]
    [batch] = batches([], records, options)
    records.append(2)
    assert list(batch) == [1]


@pytest.mark.parametrize("wrap", [iter, lambda records: batched([records])])
def test_stream_computes_only_what_is_taken(options, wrap):
    seen = []
    records = stream([Map(lambda x: seen.append(x) or x), FlatMap(lambda x: [x])], wrap(range(100)), options)
    assert seen == []
    assert list(itertools.islice(records, 2)) == seen == [0, 1]


def test_opaque_steps_get_the_partition_and_an_iterator(options):
    steps = [Map(lambda x: x + 1), MapPartition(lambda index, it: [index, next(it)]), Map(lambda x: x * 10)]
    assert list(stream(steps, [5, 6], options)) == [30, 60]


def test_an_opaque_step_that_returns_nothing_is_explained(options):
    with pytest.raises(TypeError, match="returned NoneType, which is not iterable"):
        stream([MapPartition(lambda index, it: None)], [1], options)


def stop(*_):
    return next(iter(()))


@pytest.mark.parametrize("step", [Map(stop), Filter(stop), FlatMap(stop), KeyBy(stop), MapPartition(stop)])
def test_stop_iteration_is_an_error_at_the_users_line(options, step):
    with pytest.raises(RuntimeError, match="StopIteration") as caught:
        list(stream([step], [1], options))
    assert user_frames(caught.tb)[-1].line == "return next(iter(()))"


@pytest.mark.parametrize("step", [Map(lambda x: x + 1), FlatMap(lambda x: [x + 1]), KeyBy(abs)])
def test_five_thousand_steps(options, step):
    steps = [step, Item(1)] * 2500 if isinstance(step, KeyBy) else [step] * 5000
    sink = Append([])
    drain([*steps, Filter(lambda x: x > 0)], [1, 2], sink, options)
    assert sink.records == ([1, 2] if isinstance(step, KeyBy) else [5001, 5002])


@pytest.mark.parametrize(("record", "error"), [(17, TypeError), ((1, 2, 3), ValueError), ("abc", ValueError)])
def test_a_record_that_is_no_pair_is_shown(options, record, error):
    with pytest.raises(error, match="pairs") as caught:
        drain([], [[1, 2], "ab", record], Combine(None, add, {}), options)
    assert repr(record) in str(caught.value)


def test_an_unhashable_key_is_shown(options):
    with pytest.raises(TypeError, match=r"record \(\[5\], 1\).*unhashable"):
        drain(
            [FlatMap(lambda x: [x]), Map(lambda k: (k, 1))],
            [*range(50), [5]],
            Combine(None, add, {}),
            options,
            lambda: None,
        )


def test_a_type_error_from_a_keys_own_comparison_is_left_alone(options):
    class Key:
        def __hash__(self):
            return 1

        def __eq__(self, other):
            raise TypeError("mine")

    with pytest.raises(TypeError, match=r"^mine$"):
        drain([], [(Key(), 1), (Key(), 1)], Combine(None, add, {}), options)


class Unreadable(list):
    def __iter__(self):
        raise AssertionError("this column was read")


def test_unused_columns_are_not_read(options):
    assert list(stream([Item(1)], batched([tuples(Unreadable([1]), [2]), [(3, 4)]]), options)) == [2, 4]


def test_count_with_no_steps_reads_no_record(options):
    sink = Count(1)
    drain([], batched([Unreadable([1, 2]), range(10**12)]), sink, options, lambda: None)
    assert sink.total == 10**12 + 3


def test_visible_tuples_come_out_as_columns(options, clock):
    [batch] = batches([KeyBy(str)], range(3), options)
    assert list(map(list, batch.columns)) == [["0", "1", "2"], [0, 1, 2]]


def generate(count):
    for number in range(count):  # noqa: UP028
        yield number


EXPANSIONS = {
    "a range": ([Map(abs)], lambda: range(100_000)),
    "an iterator": ([], lambda: iter(range(100_000))),
    "one lazy record": ([FlatMap(range)], lambda: [100_000]),
    "one generator": ([FlatMap(generate)], lambda: [100_000]),
    "a late list": ([FlatMap(lambda n: [0] * n)], lambda: [0] * 9000 + [100_000]),
    "many lists": ([FlatMap(lambda n: [0] * n)], lambda: [100] * 1000),
    "nested": ([FlatMap(lambda n: [n] * 10), FlatMap(lambda n: [0] * n)], lambda: [100] * 100),
    "a hot key": ([CrossValues()], lambda: [("key", range(1000), range(100))]),
}


@pytest.mark.parametrize("case", EXPANSIONS)
def test_parts_are_bounded_but_not_tiny(options, clock, case):
    steps, source = EXPANSIONS[case]
    for sizes in sizes_at_pauses(steps, source(), options), list(map(len, batches(steps, source(), options))):
        assert sum(sizes) == 100_000
        assert MOST // 2 < max(sizes) <= 2 * MOST + 1
        assert len(sizes) < 60


class Block:
    def __init__(self):
        self.data = bytes(1 << 20)


@pytest.mark.parametrize(
    "make", [lambda i: np.empty(1 << 18)[::2], lambda i: (i, {"data": bytes(1 << 20)}), lambda i: Block()]
)
def test_large_records_come_a_few_at_a_time(options, clock, make):
    assert max(map(len, batches([Map(make)], range(100), options))) <= 8
    assert max(sizes_at_pauses([Map(make)], range(100), options)) <= 8


def test_large_records_after_many_small_ones_end_the_batch(options, clock):
    def make(number):
        clock[0] += 0.001 * (10_000 <= number < 10_100)  # filling memory takes time
        return number + 0

    made = list(batches([KeyBy(make)], batched([range(12_000)]), options))
    assert [pair for batch in made for pair in batch] == [(number, number) for number in range(12_000)]
    assert max(sum(10_000 <= key < 10_100 for key, _ in batch) for batch in made) <= 2 * pacing.RECORDS_PER_TICK


def test_weighing_a_record_cannot_fail_the_task(options):
    class Lazy:
        nbytes = property(lambda self: 1 / 0)

    assert sum(map(len, batches([Map(lambda i: Lazy())], range(3), options))) == 3


def test_slow_records_shrink_the_slices(options, clock):
    def work(number):
        clock[0] += 0.01 * (number >= 5000)

    assert sizes_at_pauses([Map(work)], range(10_000), options)[-10] <= 5


def test_the_sink_is_consistent_at_each_pause_and_may_be_reset(options):
    sink, taken = Fold(add, empty=True), []

    def pause():
        if not sink.empty:
            taken.append(sink.value)
        sink.empty = True

    drain([FlatMap(range)], [30_000, 5], sink, options, pause)
    assert len(taken) > 5
    assert sum(taken) == sum(range(30_000)) + 10


def test_an_iterator_is_not_asked_again_after_its_end(options):
    answers = iter([1, 2, None, 3])

    class Fickle:
        def __iter__(self):
            return self

        def __next__(self):
            return next(answers) or stop()

    assert sizes_at_pauses([], Fickle(), options) == [1, 1, 0]


def test_pairs_between_steps_are_not_built():
    assert "_tuple" not in loop_source([KeyBy(str)], Combine(None, add, {}), CALLED)
    assert "_tuple" in loop_source([KeyBy(str), Filter(all)], Combine(None, add, {}), CALLED)


def test_the_calling_loop_does_not_import_the_inliner():
    script = (
        "import sys; from emberline.fusion import run, steps; from tests.fusion.reference import batched\n"
        "print(*run.stream([steps.Map(abs)], batched([[-1]], records=1), run.Options(0, True, print)))\n"
        "print('emberline.fusion.inline' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["1", "False"]


def uneven(number):
    yield number, (1, 2)
    yield number, 3, 4
    yield number


def test_a_generator_may_yield_records_of_different_shapes(options):
    made = [record for batch in batches([FlatMap(uneven)], range(2), options) for record in batch]
    assert made == [(0, (1, 2)), (0, 3, 4), 0, (1, (1, 2)), (1, 3, 4), 1]


def test_a_field_that_is_only_passed_on_is_not_copied(options, clock):
    parts = [range(start, start + 4096) for start in (0, 4096)]
    *_, last = batches([KeyBy(lambda number: number % 7)], batched(parts), options)
    assert last.columns[1].values is parts[1]
    assert list(last) == [(number % 7, number) for number in parts[1]]


def test_a_small_source_that_expands_is_inlined_after_all():
    frames = set()

    def spy():
        frames.add(inspect.stack(0)[1].function)

    def look(number):
        return number in (0, 9999) and spies[0]()

    spies = [spy]
    drain([FlatMap(range), Map(look)], batched([[10_000]], records=1), Count(), INLINED)
    assert frames == {"look", LOOP_FILE}
