"""A kernel is a function in the compiler's subset of Python that is called from Python, on whole batches.

It is compiled for the *shapes* of its arguments, and for the users' functions that it is given.
"""

from __future__ import annotations

from array import array
from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from typing import Any

from msgspec import Struct

from emberline.compiler import ir, program
from emberline.compiler.columns import BatchBuilder, word_count, words_of
from emberline.compiler.context import IN_KERNEL, Activity, Context, cancel
from emberline.compiler.effects import Effect
from emberline.compiler.memory import Buffer, address_of_bytes, arena
from emberline.compiler.primitives.columns import Column
from emberline.compiler.primitives.iteration import Range
from emberline.compiler.primitives.records import Lines
from emberline.compiler.table import declared_type, machine
from emberline.compiler.translate import outer
from emberline.compiler.translate.translator import Translator
from emberline.compiler.translate.unit import Unit, checked_type
from emberline.compiler.types import RECORD, describe, layout, to_record_type
from emberline.compiler.values import Fields, Refused, Value
from emberline.frontend import SourceText
from emberline.records import types as records
from emberline.records.batch import Batch, Numbers
from emberline.records.lines import TextLines

_MOST_VERSIONS = 64


class Rows(Struct, frozen=True):
    """The shape of a batch, or a builder, of this type."""

    type: records.Type


class Output(Struct, frozen=True):
    """The shape of a builder whose type the kernel decides. Where it has a choice, it takes what Python has made."""

    seen: records.Type = records.Never


class Fixed(Struct, frozen=True):
    """An argument that is compiled in, and not passed: a constant, a function of the runtime's, or a tuple of them."""

    value: Hashable


class Given(Struct, frozen=True):
    """An argument that is not passed, and stands for a tuple of the users' functions and values."""


Shape = Rows | Output | Fixed | Given | type[int | Lines | Range]
"""For `int`, an integer is passed, or an array or buffer whose address the kernel gets."""


class Version:
    """A kernel, translated for some shapes and functions. It serves all functions that bear out its assumptions."""

    def __init__(
        self, kernel: Kernel, shapes: tuple[Shape, ...], given: Sequence[Any], source_text: SourceText, samples: Any
    ) -> None:
        self.shapes = shapes
        self.output_type: records.Type = next((each.seen for each in shapes if isinstance(each, Output)), records.Never)
        if not records.has_layout(self.output_type):
            self.output_type = records.Never

        def write(tx: Translator) -> None:
            self._slots: list[int] = []
            arguments = [self._argument(tx, shape, given) for shape in shapes]
            tx.apply(kernel.function, *arguments)
            tx.block.exit = ir.Return(())
            for shape in shapes:
                if isinstance(shape, Output) and (needed := to_record_type(tx.output, shape.seen)) != self.output_type:
                    if not records.has_layout(needed):
                        raise Refused(f"records of {describe(tx.output)}, which have no layout in columns")
                    self.output_type, tx.stale = needed, True

        units: list[Unit] = []
        self._refusal: Refused | None = None
        try:
            tx = program.translate(program.ENTRY, lambda: _appended(units, Unit(given, source_text, samples)), write)
            self.function, self.output = tx.function, tx.output
        except Refused as refusal:
            self._refusal = refusal.copy()
        unit = units[-1]
        self.assumptions, self.inputs = unit.outer.assumptions(), list(unit.inputs.values())
        self.effects, self._guesses = list(unit.effects.values()), list(unit.guesses.values())
        self.context_words, self._routines = unit.context_words, unit.routines

    def checked(self) -> Version:
        if self._refusal:
            raise self._refusal.copy()
        return self

    def suits(self, given: Sequence[Any], samples: Callable[[], Sequence[Any]]) -> bool:
        return bool(self.assumptions.check(given)) and all(holds(samples()) for holds in self._guesses)

    def has_changeable_inputs(self) -> bool:
        """Broadcasts do not count, since a program may not change them."""
        return not all(self.assumptions.is_broadcast(each.source) for each in self.inputs)

    @cached_property
    def entry(self) -> Callable[[int], int]:
        return program.link(self.function, self._routines)

    def link_rare(self, wanted: int) -> None:
        program.link_rare(wanted, self.function, self._routines)

    def passed(self) -> list[tuple[int, Shape]]:
        """The first word of each argument that is passed, and its shape."""
        shapes = [Rows(self.output_type) if isinstance(each, Output) else each for each in self.shapes]
        return list(zip(self._slots, [each for each in shapes if not isinstance(each, Fixed | Given)], strict=True))

    def _argument(self, tx: Translator, shape: Shape, given: Sequence[Any]) -> Value:
        if isinstance(shape, Fixed):
            return tx.lift(shape.value)
        if isinstance(shape, Given):
            return Fields([tx.follow(given, 0, outer.item, index) for index in range(len(given))])
        if isinstance(shape, Rows):
            checked_type(shape.type, RECORD, f"records of {records.describe(shape.type)}, which are not plain data")
        if isinstance(shape, Rows | Output):
            type_ = shape.type if isinstance(shape, Rows) else self.output_type
            self._slots.append(slot := tx.unit.reserve(1 + word_count(type_)))
            return Column(type_, slot, slot + 1)
        declared = declared_type(shape, {}, RECORD)
        self._slots.append(slot := tx.unit.reserve(len(layout(declared))))
        return tx.load(declared, tx.slot(slot))


class Call:
    """A version's context: where it has got to, and its inputs."""

    def __init__(self, version: Version) -> None:
        self.version = version
        self.words = array("q", bytes(8 * version.context_words))
        self.words[Context.CANCEL] = cancel.buffer_info()[0]
        self.address = self.words.buffer_info()[0]
        self._entry, self._passed = version.entry, version.passed()
        self._kept: list[object] = []
        self.effects: list[tuple[Effect, Any]] = []
        """Each with the object that it changes."""

    @property
    def position(self) -> int:
        return self.words[Context.POSITION]

    @property
    def rows(self) -> int:
        return self.words[Context.ROWS]

    def bind(self, *arguments: Any) -> Call:
        """A batch must be in the layout of its shape. None leaves an argument as it was."""
        kept = self._kept if any(each is None for each in arguments) else []
        for (slot, shape), argument in zip(self._passed, arguments, strict=True):
            if argument is not None:
                words = _words(argument, shape, kept)
                self.words[slot : slot + len(words)] = array("q", words)
        self._kept = kept
        return self

    def run(self, position: int = 0, rows: int = 0, memory: Buffer | None = None) -> int:
        """Gives a status of `ir`. What the kernel makes goes in `memory`, if it is to outlast the call."""
        words, memory = self.words, memory or arena()
        words[Context.ARENA_START], words[Context.ARENA_END] = memory.address, memory.address + memory.size
        words[Context.POSITION], words[Context.ROWS] = position, rows
        while (status := self._enter()) == ir.UNLINKED:
            self.version.link_rare(words[Context.WANTED])
        return status

    def _enter(self) -> int:
        words = self.words
        words[Context.ARENA_TOP] = words[Context.ARENA_START]
        for effect, target in self.effects:
            effect.load(target, words)
        before, Activity.byte[0] = Activity.byte[0], IN_KERNEL
        try:
            status = self._entry(self.address)
        finally:
            Activity.byte[0] = before
        for effect, target in self.effects:
            effect.save(target, words)
        return status

    def fill(self, builder: BatchBuilder, *arguments: Any, position: int = 0) -> bool:
        """Runs to the end, with `builder`, which is among the arguments, growing as needed. False if it hands back."""
        while True:
            status = self.bind(*arguments).run(position, builder.rows)
            position, builder.rows = self.position, self.rows
            if status != ir.FULL:
                return status == ir.OK
            builder.grow()


class Kernel:
    """Decorates a function, which is `machine` code."""

    def __init__(self, function: Callable[..., None]) -> None:
        self.function = machine(function)
        self._versions: list[Version] = []
        self._plain: dict[tuple[Shape, ...], Version] = {}

    def __call__(self, *arguments: Any) -> bool:
        """Runs it to its end, growing its builder if it has one. False if it has handed a record back."""
        passed = [each for each in arguments if not isinstance(each, Fixed)]
        call = self.call(*map(shape_of, arguments))
        builder = next((each for each in reversed(passed) if isinstance(each, BatchBuilder)), None)
        return call.fill(builder, *passed) if builder else call.bind(*passed).run() == ir.OK

    def call(self, *shapes: Shape) -> Call:
        """For a kernel that takes no functions of the user's."""
        if shapes not in self._plain:
            if len(self._plain) == _MOST_VERSIONS:
                self._plain.clear()
            self._plain[shapes] = Version(self, shapes, (), lambda _: None, ())
        return Call(self._plain[shapes].checked())

    def version(
        self,
        shapes: tuple[Shape, ...],
        given: Sequence[Any],
        source_text: SourceText,
        samples: Callable[[], Sequence[Any]],
        renew: bool = False,
    ) -> Version:
        """One for these functions, or `Refused`. Unless `renew`, an earlier one serves whatever output it had seen."""
        wanted = shapes if renew else _ignoring_seen(shapes)
        for found in self._versions:
            if wanted == (found.shapes if renew else _ignoring_seen(found.shapes)) and found.suits(given, samples):
                break
        else:
            found = Version(self, shapes, given, source_text, samples())
            self._versions = [found, *self._versions[: _MOST_VERSIONS - 1]]
        return found.checked()


def _appended(units: list[Unit], unit: Unit) -> Unit:
    units.append(unit)
    return unit


def _ignoring_seen(shapes: tuple[Shape, ...]) -> tuple[Shape, ...]:
    return tuple([Output() if isinstance(each, Output) else each for each in shapes])


def shape_of(argument: Any) -> Shape:
    if isinstance(argument, Batch | BatchBuilder):
        return Rows(argument.type)
    return argument if isinstance(argument, Fixed) else int


def _words(argument: Any, shape: Shape, kept: list[object]) -> list[int]:
    kept.append(argument)
    if isinstance(argument, BatchBuilder):
        return argument.words
    if isinstance(shape, Rows):
        return [len(argument), *words_of(argument, shape.type, kept)]
    if isinstance(argument, TextLines):
        return [len(argument.data), address_of_bytes(argument.data, kept)]
    if isinstance(argument, Numbers) and isinstance(numbers := argument.values, range):
        return [numbers.start, len(numbers), numbers.step]
    if isinstance(argument, array):
        return [argument.buffer_info()[0]]
    return [argument.address if isinstance(argument, Buffer) else argument]
