import pickle
from collections import namedtuple
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta

import pytest

from emberline import Row
from emberline.records.batch import concatenate
from emberline.records.convert import Misfit, typed
from emberline.records.types import common_type, describe, has_layout, type_of

Point = namedtuple("Point", "x y")


@dataclass
class Visit:
    host: str
    seconds: float


COLUMNS = {
    "int": [0, -(2**63), 2**63 - 1],
    "float": [-0.0, float("inf"), 1.5],
    "bool": [True, False, True],
    "str": ["", "zürich", "a\0b"],
    "bytes": [b"", b"\xff", b"ab"],
    "None": [None] * 3,
    "int | None": [1, None, 3],
    "list[str]": [[], ["a"], ["b", "é"]],
    "list[list[float | None]]": [[[1.0, None]], [], [[], [2.0]]],
    "tuple[int, ...]": [(1,), (2, 3), (4, 5, 6)],
    "tuple[str, tuple[int, bool] | None]": [("a", (1, True)), ("b", None), ("c", (2, False))],
    "dict[b: int, a: str]": [{"b": n, "a": "x"} for n in range(3)],
    "Point[x: int, y: float]": [Point(n, 0.5) for n in range(3)],
    "Row[name: str]": [Row(name=name) for name in "abc"],
    "Visit[host: str, seconds: float]": [Visit(host, 1.0) for host in "abc"],
    "date | None": [date(2020, 1, 31), None, date(1, 1, 1)],
    "tuple[datetime, timedelta]": [(datetime(2020, 1, day, 3), timedelta(-day, 5)) for day in (1, 2, 3)],
}


@pytest.mark.parametrize(("name", "records"), COLUMNS.items())
def test_records_come_back_from_columns_as_they_were(name, records):
    type_ = common_type(map(type_of, records))
    batch = typed(records, type_)
    assert describe(type_) == name
    assert batch.type == type_
    assert repr(list(batch)) == repr(records)
    assert repr(batch[-1]) == repr(records[-1])
    assert repr(list(batch[1:][1:])) == repr(records[2:])
    assert repr(list(batch.take([2, 0]))) == repr([records[2], records[0]])
    assert repr(list(concatenate([batch[1:], batch]))) == repr(records[1:] + records)
    if "Point" not in name and "Visit" not in name:
        assert repr(list(pickle.loads(pickle.dumps(batch[1:])))) == repr(records[1:])


@pytest.mark.parametrize(
    ("ordinary", "odd"),
    [
        (1, True),
        (1, 2**63),
        (1.0, 1),
        ("a", "\ud800"),
        ((1, 2), (1, 2, 3)),
        ((1, 2), Point(1, 2)),
        ([1], [1, "a"]),
        ({"a": 1, "b": 2}, {"b": 2, "a": 1}),
        (Row(a=1), Row(b=1)),
        (datetime(2020, 1, 1), datetime(2020, 1, 1, tzinfo=UTC)),
    ],
)
def test_a_record_that_would_come_back_changed_is_a_misfit(ordinary, odd):
    with pytest.raises(Misfit):
        typed([ordinary, odd], type_of(ordinary))


def test_mixed_records_have_no_layout():
    assert not has_layout(common_type(map(type_of, [(1, "a"), (2, 3)])))
