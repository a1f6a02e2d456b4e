"""Kernels that take only numbers and addresses. They serve every type of record, so each host compiles them once."""

from __future__ import annotations

import ctypes
from array import array
from collections.abc import Callable, Iterator
from typing import Any

from emberline.compiler import ir, program
from emberline.compiler.context import IN_KERNEL, Activity, Context
from emberline.compiler.primitives.machine import context, load_word, store_word
from emberline.compiler.table import intrinsic, machine
from emberline.compiler.translate.translator import Translator
from emberline.compiler.values import Data, Fields, Value, scalar

_BYTES_HEADER = bytes.__basicsize__ - 1
_CONTEXT = [0] * len(Context)
_PASSED, _RESULT = 8 * len(Context), 8 * Context.ROWS
_ZERO = array("q", [0])
_new_bytes = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.c_ssize_t)(
    ("PyBytes_FromStringAndSize", ctypes.pythonapi)
)


class Library:
    """Decorates a module's `machine` functions. They are compiled together, since each kernel has a fixed cost.

    Python passes integers, or arrays and bytes for their addresses, and gets an integer.
    """

    def __init__(self) -> None:
        self._functions: list[tuple[int, Callable[..., int], int]] = []
        self._entry: Callable[[int], int] | None = None

    def __call__(self, function: Callable[..., int]) -> Callable[..., int]:
        number = len(self._functions)
        self._functions.append((number, machine(function), function.__code__.co_argcount))
        return lambda *arguments: self._run(number, arguments)

    def entry(self) -> Callable[[int], int]:
        self._entry = self._entry or self._link()
        return self._entry

    def is_compiled(self) -> bool:
        """Whether `entry` would find it in the cache."""
        return program.has_compiled(self._name)

    @property
    def _name(self) -> str:
        return self._functions[0][1].__module__

    def _link(self) -> Callable[[int], int]:
        def write(tx: Translator) -> None:
            tx.apply(_dispatch, tx.lift(tuple(self._functions)))
            tx.block.exit = ir.Return(())

        return program.link_own(self._name, write)

    def _run(self, number: int, arguments: tuple[int | bytes | array[Any], ...]) -> int:
        words = array(
            "q", [*_CONTEXT, number, *[each if isinstance(each, int) else address(each) for each in arguments]]
        )
        entry = self.entry()
        before, Activity.byte[0] = Activity.byte[0], IN_KERNEL
        try:
            status = entry(address(words))
        finally:
            Activity.byte[0] = before
        if status != ir.OK:
            raise RuntimeError(f"The kernel {self._functions[number][1].__name__} has failed. Please report it.")
        return words[Context.ROWS]


def address(buffer: bytes | array[Any]) -> int:
    """The word before that of a `bytes` can be read, since it is the object's header. Nothing after its end can."""
    return id(buffer) + _BYTES_HEADER if isinstance(buffer, bytes) else buffer.buffer_info()[0]


def zeros(count: int) -> array[int]:
    return _ZERO * count


def blank(size: int) -> bytes:
    """For a kernel to fill before anything reads it. A page costs nothing until it is written."""
    made: bytes = _new_bytes(None, size)
    return made


@machine
def at(words: int, index: int) -> int:
    return load_word(words + 8 * index)


@machine
def put(words: int, index: int, value: float) -> None:
    store_word(words + 8 * index, value)


@machine
def upwards(start: int, stop: int, step: int = 1) -> Iterator[int]:
    """As `range`, which a library may not use: its loops look for a cancelled task, and hand their record back."""
    while start < stop:
        yield start
        start += step


def _load_words(tx: Translator, start: Data, count: Value) -> Value:
    places = [tx.emit("add", start.operand, ir.word(8 * index)) for index in range(tx.constant(count))]
    return Fields([scalar(tx.emit("load_word", place)) for place in places])


@intrinsic(_load_words)
def _words_at(start: int, count: int) -> Any: ...


@machine
def _dispatch(functions: tuple[Any, ...]) -> None:
    for number, function, count in functions:
        if number == load_word(context() + _PASSED):
            store_word(context() + _RESULT, function(*_words_at(context() + _PASSED + 8, count)))
            return
