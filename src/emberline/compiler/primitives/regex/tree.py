"""A pattern as a tree of a few kinds of node, with its flags applied, and what can come first in each."""

from __future__ import annotations

import re
import warnings
from collections.abc import Sequence
from functools import lru_cache
from re import _compiler, _parser  # type: ignore[attr-defined]
from typing import Any, NamedTuple

from emberline.compiler.primitives.regex.characters import ANYTHING, BEYOND, END, UNBOUNDED, Characters
from emberline.compiler.table import CompiledIn
from emberline.compiler.values import Refused

_UNITS = ("LITERAL", "NOT_LITERAL", "IN", "ANY")
_LINE_END = 1 << ord("\n") | END


class Class(NamedTuple):
    """One item of the parser's that matches one character. Its members are found only when code is written."""

    operation: Any
    argument: Any
    flags: int
    is_text: bool

    @property
    def characters(self) -> Characters:
        return _characters(self)


class Literal(NamedTuple):
    text: str
    """Of a pattern of bytes, in Latin-1."""


class Run(NamedTuple):
    item: Class
    least: int
    most: int
    is_greedy: bool = True


class Repeat(NamedTuple):
    body: Sequence[Node]
    least: int
    most: int
    is_greedy: bool
    may_be_empty: bool
    slot: int
    """It has two: how often it has matched, and where it last tried to."""


class Choice(NamedTuple):
    alternatives: Sequence[Sequence[Node]]


class Mark(NamedTuple):
    """Notes the position, as one end of a group."""

    slot: int
    needs_undoing: bool


class Anchor(NamedTuple):
    name: str
    is_multiline: bool
    word: Class


class Atomic(NamedTuple):
    """Its first match is its only one. An assertion then goes back to where it was."""

    body: Sequence[Node]
    is_assertion: bool = False
    is_negated: bool = False
    behind: int = 0


class Reference(NamedTuple):
    group: int


Node = Literal | Run | Repeat | Choice | Mark | Anchor | Atomic | Reference


class Regex(CompiledIn):
    """A match has `slots` words: the offsets of each group's ends, -1 for one that took no part, and the repeats'."""

    def __init__(self, pattern: re.Pattern[Any]) -> None:
        self.pattern = pattern
        self.is_text = isinstance(pattern.pattern, str)
        self.slots = 2 * pattern.groups + 2
        self.optional: set[int] = set()
        """The groups that may take no part in a match."""
        with warnings.catch_warnings(action="ignore"):  # Compiling it has given them.
            parsed = _parser.parse(pattern.pattern, pattern.flags & ~re.DEBUG.value)
        if parsed.state.flags & re.LOCALE:
            raise Refused("a pattern that depends on the locale")
        self.nodes = self._sequence(parsed, _Setting(parsed.state.flags))

    def __repr__(self) -> str:
        return f"{self.pattern.pattern!r}/{self.pattern.flags}"

    def _sequence(self, items: Any, setting: _Setting) -> list[Node]:
        nodes: list[Node] = []
        for operation, argument in items:
            for node in self._nodes(operation, argument, setting):
                if isinstance(node, Literal) and nodes and isinstance(last := nodes[-1], Literal):
                    nodes[-1] = Literal(last.text + node.text)
                else:
                    nodes.append(node)
        return nodes

    def _nodes(self, operation: Any, argument: Any, setting: _Setting) -> list[Node]:
        flags = setting.flags
        match str(operation):
            case "LITERAL" if not flags & re.IGNORECASE or (argument < 0x80 and not chr(argument).isalpha()):
                return [Literal(chr(argument))]
            case name if name in _UNITS:
                return [Run(self._class(operation, argument, flags), 1, 1)]
            case "MAX_REPEAT" | "MIN_REPEAT" | "POSSESSIVE_REPEAT" as name:
                return self._repeat(setting, name, *argument)
            case "BRANCH":
                return [Choice([self._sequence(each, setting.varying(True)) for each in argument[1]])]
            case "SUBPATTERN":
                return self._group(setting, *argument)
            case "AT":
                word = self._class(
                    _parser.IN, [(_parser.CATEGORY, _parser.CATEGORY_WORD)], flags & ~re.IGNORECASE.value
                )
                return [Anchor(str(argument).removeprefix("AT_"), bool(flags & re.MULTILINE), word)]
            case "ATOMIC_GROUP":
                return [Atomic(self._sequence(argument, setting._replace(is_atomic=True)))]
            case "ASSERT" | "ASSERT_NOT" as name:
                (direction, body), is_negated = argument, name == "ASSERT_NOT"
                inner = (setting.varying(True) if is_negated else setting)._replace(is_atomic=True)
                return [Atomic(self._sequence(body, inner), True, is_negated, body.getwidth()[0] * (direction < 0))]
            case "FAILURE":
                return [Atomic([], True, True)]
            case "GROUPREF" if not flags & re.IGNORECASE:
                return [Reference(argument)]
        raise Refused("a pattern with a condition, or with a reference to a group that ignores case")

    def _class(self, operation: Any, argument: Any, flags: int) -> Class:
        return Class(operation, tuple(argument) if isinstance(argument, list) else argument, flags, self.is_text)

    def _repeat(self, setting: _Setting, name: str, least: int, most: int, body: Any) -> list[Node]:
        most, is_greedy = UNBOUNDED if most == _parser.MAXREPEAT else most, name != "MIN_REPEAT"
        if len(body) == 1 and str(body[0][0]) in _UNITS and (is_greedy or most == UNBOUNDED):
            run = Run(self._class(body[0][0], body[0][1], setting.flags), least, most, is_greedy)
            return [Atomic([run]) if name == "POSSESSIVE_REPEAT" else run]
        if name == "POSSESSIVE_REPEAT":  # Releases of Python disagree on them.
            raise Refused("a pattern with a possessive repeat of more than one character")
        nodes = self._sequence(body, setting.varying(least == 0))
        if (least, most) == (0, 1):
            return [Choice([nodes, []] if is_greedy else [[], nodes])]
        self.slots += 2
        return [Repeat(nodes, least, most, is_greedy, body.getwidth()[0] == 0, self.slots - 2)]

    def _group(self, setting: _Setting, number: int | None, added: int, removed: int, body: Any) -> list[Node]:
        if added & _parser.TYPE_FLAGS:
            raise Refused("a pattern that is only in part ASCII")
        nodes = self._sequence(body, setting._replace(flags=(setting.flags | added) & ~removed))
        if number is None:
            return nodes
        if setting.is_atomic and setting.varies:
            raise Refused("a pattern with an optional or repeated group in an assertion")
        if setting.is_optional:
            self.optional.add(number)
        return [Mark(2 * number, setting.varies), *nodes, Mark(2 * number + 1, setting.varies)]


class _Setting(NamedTuple):
    flags: int
    varies: bool = False
    """Whether a match may pass here other than once."""
    is_optional: bool = False
    is_atomic: bool = False

    def varying(self, is_optional: bool) -> _Setting:
        return self._replace(varies=True, is_optional=self.is_optional or is_optional)


regex_of = lru_cache(maxsize=256)(Regex)


def first_of(nodes: Sequence[Node], after: int) -> int:
    """At least the characters at which the nodes can match, if what follows them can start only with `after`."""
    for node in reversed(nodes):
        match node:
            case Literal(text):
                after = 1 << min(ord(text[0]), BEYOND)
            case Run(item, least):
                after = item.characters.possible | (0 if least else after)
            case Repeat(body, least):
                after = first_of(body, after) | (0 if least else after)
            case Choice(alternatives):
                after, following = 0, after
                for each in alternatives:
                    after |= first_of(each, following)
            case Anchor("END" | "END_STRING" as name):
                after &= _LINE_END if name == "END" else END
            case Atomic(body, False):
                after = first_of(body, after)
            case Reference():
                after = ANYTHING
    return after


@lru_cache(maxsize=256)
def _characters(item: Class) -> Characters:
    state = _parser.State()
    state.flags = item.flags
    one = _parser.SubPattern(state, [(item.operation, item.argument)])
    run = _compiler.compile(_parser.SubPattern(state, [(_parser.MAX_REPEAT, (1, _parser.MAXREPEAT, one))]))
    parts = item.argument if item.operation is _parser.IN else [item[:2]]
    codes = [each[1] if kind is _parser.RANGE else each or 0 for kind, each in parts if kind is not _parser.CATEGORY]
    highest, is_unicode = max(codes, default=0), bool(item.flags & re.UNICODE)
    has_category = is_unicode and len(codes) < len(parts)
    is_simple = highest < 0x80 and not has_category and not (is_unicode and item.flags & re.IGNORECASE)
    return Characters.matched_by(run, item.is_text, is_simple, highest < BEYOND and not has_category)
