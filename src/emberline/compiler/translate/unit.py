"""What the functions of one kernel share while they are translated."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from types import NoneType
from typing import Any, NamedTuple

from emberline.compiler.context import Context
from emberline.compiler.effects import Effect
from emberline.compiler.table import CompiledIn
from emberline.compiler.translate.classes import is_plain_class
from emberline.compiler.translate.outer import Outer
from emberline.compiler.types import OUTER, Container, Type, describe, from_record_type, layout, walk
from emberline.compiler.values import Refused
from emberline.frontend import SourceText
from emberline.records import types as records
from emberline.records.types import ListType, StructType

_SAMPLED_ITEMS = 256
_DICTS = (dict, Counter, defaultdict)


class Signature(NamedTuple):
    """A routine, for these types."""

    function: Any
    parameters: tuple[Type, ...]
    result: Type
    constants: tuple[tuple[str, CompiledIn], ...] = ()
    """The arguments that are compiled in, by name. They are not among the parameters."""

    @property
    def name(self) -> str:
        module = self.function.__module__.rpartition(".")[2]
        given = [*(f"{name}={value!r}" for name, value in self.constants), *map(describe, self.parameters)]
        return f"{module}.{self.function.__name__}({', '.join(given)})"


class Input(NamedTuple):
    """An outer object that the kernel reads as data. It is sent as one record, and kept from `slot` on."""

    source: int
    sent_as: records.Type
    type: Type
    slot: int


class Unit:
    def __init__(self, roots: Sequence[Any], source_text: SourceText, samples: Sequence[Any] = ()) -> None:
        self.outer = Outer(roots)
        self.source_text = source_text
        self.samples = samples
        """Some of the first records. They may guide a guess, but prove nothing."""
        self.guesses: dict[object, Callable[[Sequence[Any]], bool]] = {}
        """Each says whether what was guessed would also suit some other samples."""
        self.routines: dict[str, Signature] = {}
        self.inputs: dict[int, Input] = {}
        self.effects: dict[int, Effect] = {}
        self.context_words = len(Context)

    def reserve(self, words: int) -> int:
        """The first of some new words of the context."""
        self.context_words += words
        return self.context_words - words

    def effect(self, kind: type[Effect], source: int) -> Effect:
        key = id(self.outer.objects[source])
        if key not in self.effects:
            self.effects[key] = kind(self.reserve(2 * kind.pairs + kind.more_words))
        self.effects[key].sources.append(source)
        return self.effects[key]

    def input(self, source: int) -> Input:
        if source not in self.inputs:
            value = self.outer.objects[source]
            sent_as = _sent_type(value)
            type_ = checked_type(sent_as, OUTER, f"a {type(value).__name__} that is not plain data of one type")
            if is_table(value):
                type_ = Container(type(value), type_.parts[0].fields, type_.sites)
            self.inputs[source] = Input(source, sent_as, type_, self.reserve(len(layout(type_))))
        return self.inputs[source]


def checked_type(type_: records.Type, site: int, otherwise: str) -> Type:
    """The kernel's type for records that come from Python."""
    converted = from_record_type(type_, site)
    if any(
        part is object or (isinstance(part, StructType) and not is_plain_class(part.kind)) for part in walk(converted)
    ):
        raise Refused(otherwise)
    return converted


def is_table(value: object) -> bool:
    return type(value) in (*_DICTS, set, frozenset)


def as_record(value: Any) -> Any:
    """A table is sent as a list of its entries."""
    if type(value) in _DICTS:
        return list(value.items())
    return [(key, None) for key in value] if is_table(value) else value


def _sent_type(value: Any) -> records.Type:
    sent = as_record(value)
    if type(sent) not in (list, tuple):
        return records.type_of(sent)
    item = records.common_type(map(records.type_of, sent[:: len(sent) // _SAMPLED_ITEMS + 1]))
    return ListType(item if sent else StructType((int, NoneType)) if is_table(value) else int, type(sent))
