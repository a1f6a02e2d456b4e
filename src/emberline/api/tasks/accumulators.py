"""Variables that tasks add to and the driver reads."""

from __future__ import annotations

import threading
import weakref
from itertools import count
from typing import Any, Generic, TypeVar

from emberline.errors import PySparkRuntimeError
from emberline.executor.accumulators import originals
from emberline.executor.current import running_task

T = TypeVar("T")


class AccumulatorParam(Generic[T]):
    """Says how to accumulate values of one type."""

    def zero(self, value: T) -> T:
        """The neutral value with the same shape as `value`."""
        raise NotImplementedError

    def addInPlace(self, value1: T, value2: T) -> T:
        """The sum of both values. `value1` may be changed and returned."""
        raise NotImplementedError


class AddingAccumulatorParam(AccumulatorParam[T]):
    """Accumulates with `+=`."""

    def __init__(self, zero_value: T) -> None:
        self.zero_value = zero_value

    def zero(self, value: T) -> T:
        return self.zero_value

    def addInPlace(self, value1: Any, value2: Any) -> Any:
        value1 += value2
        return value1


INT_ACCUMULATOR_PARAM = AddingAccumulatorParam(0)
FLOAT_ACCUMULATOR_PARAM = AddingAccumulatorParam(0.0)
COMPLEX_ACCUMULATOR_PARAM = AddingAccumulatorParam(0j)


class Accumulator(Generic[T]):
    """A shared variable, made by `SparkContext.accumulator`. Tasks `add` to it; only the driver reads `value`.

    Each partition of a stage counts once, however often it is retried.
    """

    def __init__(self, aid: int, value: T, accum_param: AccumulatorParam[T]) -> None:
        self.aid = aid
        self.accum_param = accum_param
        self._value = value
        self._adding = threading.RLock()  # the scheduler's thread merges while user threads add
        originals[aid] = self

    def __reduce__(self) -> tuple[Any, ...]:
        return _task_copy, (self.aid, self.accum_param.zero(self._value), self.accum_param)

    @property
    def value(self) -> T:
        return self._value

    @value.setter
    def value(self, value: T) -> None:
        self._value = value

    def add(self, term: T) -> None:
        if isinstance(self, _TaskAccumulator):
            # `foreach(total.add)` pickles this very function, and binds it to the executor's copy.
            self.add(term)
            return
        with self._adding:
            self._value = self.accum_param.addInPlace(self._value, term)

    def __iadd__(self, term: T) -> Accumulator[T]:
        self.add(term)
        return self

    def __str__(self) -> str:
        return str(self._value)

    def __repr__(self) -> str:
        return f"Accumulator<id={self.aid}, value={self._value}>"

    def _replace(self, total: T) -> None:
        """For a kernel, which has added to a copy of the value."""
        self._value = total

    def _hand_in(self) -> T:
        return self._value


_ids = count()  # of the process, because an accumulator can outlive its context


def new_accumulator(value: T, param: AccumulatorParam[T] | None) -> Accumulator[T]:
    return Accumulator(next(_ids), value, param or _param_for(value))


def _param_for(value: object) -> AccumulatorParam[Any]:
    if isinstance(value, int):
        return INT_ACCUMULATOR_PARAM
    if isinstance(value, float):
        return FLOAT_ACCUMULATOR_PARAM
    if isinstance(value, complex):
        return COMPLEX_ACCUMULATOR_PARAM
    raise TypeError(f"No default accumulator param for type {type(value).__name__}. Pass an AccumulatorParam.")


class _TaskAccumulator(Accumulator[T]):
    """An executor's copy. It outlives tasks, so each task enlists it on the first `add` and empties it at the end."""

    def __init__(self, aid: int, zero: T, accum_param: AccumulatorParam[T]) -> None:
        self.aid = aid
        self.accum_param = accum_param
        self._value = self._zero = zero
        self._enlisted = False

    @property
    def value(self) -> T:
        raise _not_readable()

    @value.setter
    def value(self, value: T) -> None:
        raise _not_readable()

    def add(self, term: T) -> None:
        if not self._enlisted:
            self._enlist()
        self._value = self.accum_param.addInPlace(self._value, term)

    def _replace(self, total: T) -> None:
        if not self._enlisted:
            self._enlist()
        self._value = total

    def _enlist(self) -> None:
        if not isinstance(self._zero, int | float | complex):
            import copy

            self._value = copy.deepcopy(self._zero)
        if (task := running_task()) is not None:
            task.accumulators[id(self)] = self
            self._enlisted = True

    def _hand_in(self) -> T:
        added, self._value, self._enlisted = self._value, self._zero, False
        return added


_copies: weakref.WeakValueDictionary[tuple[int, int], Accumulator[Any]] = weakref.WeakValueDictionary()


def _task_copy(aid: int, zero: T, accum_param: AccumulatorParam[T]) -> Accumulator[T]:
    """Closures that were pickled apart share one copy. In debug mode each executor is a thread, with its own."""
    key = aid, threading.get_ident()
    copy = _copies.get(key)
    if copy is None:
        copy = _copies[key] = _TaskAccumulator(aid, zero, accum_param)
    return copy


def _not_readable() -> PySparkRuntimeError:
    return PySparkRuntimeError(
        "Tasks can only add to an accumulator: its `value` cannot be accessed inside tasks. Read it on the driver.",
        errorClass="VALUE_NOT_ACCESSIBLE",
        messageParameters={"value": "Accumulator.value"},
    )
