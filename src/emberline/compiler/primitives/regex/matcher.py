"""Writes the routine that matches one pattern. It tries what Python's engine would try, in the same order.

A choice is pushed on a stack, in the free part of the arena, only if the next character does not settle it. So most
patterns for parsing become straight-line code. An entry is where to resume, the position, and one more word.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import Any, AnyStr, NamedTuple

from emberline.compiler import ir
from emberline.compiler.context import Context
from emberline.compiler.ir import FALSE, TRUE, Block, Kind, Operand, Var, word
from emberline.compiler.primitives.machine import address_of, load_byte, poll, select, size_of
from emberline.compiler.primitives.regex import tree
from emberline.compiler.primitives.regex.characters import (
    ANYTHING,
    END,
    UNBOUNDED,
    ByteSet,
    Characters,
    has_byte,
    run_of,
)
from emberline.compiler.primitives.regex.tree import Node, Regex, first_of
from emberline.compiler.primitives.text import same_bytes
from emberline.compiler.table import intrinsic, machine, routine
from emberline.compiler.translate.translator import Translator
from emberline.compiler.values import Data, Fields, Static, Value, number, scalar

_ENTRY_BYTES = 24
_UNDO = 0
"""In place of where to resume: the entry has an address, and the word to put back there."""
_LF = ord("\n")
_EMPTY_IS_NO_BOUNDARY = re.match(r"\B", "") is not None


@routine
def match_at(regex: Regex, text: AnyStr, offset: int, slots: int) -> bool:
    return _matcher(regex, address_of(text), size_of(text), offset, slots, "match", 0)


@routine
def match_all(regex: Regex, text: AnyStr, offset: int, slots: int) -> bool:
    return _matcher(regex, address_of(text), size_of(text), offset, slots, "fullmatch", 0)


@routine
def search_from(regex: Regex, text: AnyStr, offset: int, slots: int, barred: int) -> bool:
    """A match may not end at the offset `barred`, which is where an empty one has been found."""
    return _matcher(regex, address_of(text), size_of(text), offset, slots, "search", barred)


def _write(
    tx: Translator, regex: Static, address: Data, size: Data, offset: Data, slots: Data, mode: Data, barred: Data
) -> Value:
    writer = _Writer(tx, regex.value, address.operand, size.operand, slots.operand)
    return scalar(writer.write(mode.known, offset.operand, barred.operand))


@intrinsic(_write)
def _matcher(regex: Regex, address: int, size: int, offset: int, slots: int, mode: str, barred: int) -> bool: ...


class _Rest(NamedTuple):
    """What follows a node."""

    first: int
    is_certain: bool = False
    """Whether it matches wherever it is tried."""

    def after(self, node: Node) -> _Rest:
        is_free = isinstance(node, tree.Mark) or (isinstance(node, tree.Run) and node.least == 0)
        return _Rest(first_of([node], self.first), self.is_certain and is_free)


class _Writer:
    """A label is a block that takes the position and the top of the stack, both addresses."""

    def __init__(self, tx: Translator, regex: Regex, address: Operand, size: Operand, slots: Operand) -> None:
        self.tx, self.regex, self.slots = tx, regex, slots
        self.begin, self.end = address, tx.emit("add", address, size)
        self.at, self.top = address, tx.emit("load_word", tx.slot(Context.ARENA_TOP))
        self.limit = tx.emit("load_word", tx.slot(Context.ARENA_END))
        self.failed = _label()
        self.resumes: list[Block] = []
        """By their numbers in the stack's entries, less one."""
        self.has_pushed = False

    def write(self, mode: str, offset: Operand, barred: Operand) -> Operand:
        tx, nodes = self.tx, self.regex.nodes
        rest = _Rest(END) if mode == "fullmatch" else _Rest(ANYTHING, True)
        again, missed, done = _label(), _label(), Block()
        done.parameters.append(found := Var(Kind.FLAG))
        for group in sorted(self.regex.optional):
            self.note(2 * group, word(-1))
            self.note(2 * group + 1, word(-1))
        self.at = tx.emit("add", self.begin, offset)
        self.fall_into(again)
        moves_on = mode == "search" and not _is_anchored(nodes)
        if moves_on:
            self.skip_all_but(first_of(nodes, rest.first), Characters(END - 1, self.regex.is_text))
        start = self.at

        def accept() -> None:
            if mode != "match":
                test, wanted = ("eq", self.end) if mode == "fullmatch" else ("ne", tx.emit("add", self.begin, barred))
                self.expect(tx.emit(test, self.at, wanted))
            self.note(0, tx.emit("sub", start, self.begin))
            self.note(1, tx.emit("sub", self.at, self.begin))
            tx.block.exit = ir.Jump(done, (TRUE,))

        self.attempt(nodes, rest, accept)
        if moves_on:
            self.jump_unless(tx.emit("lt", start, self.end), missed)
            tx.apply(_let_cancel)
            self.at = self.call(_next_character, start, self.end, number(self.regex.is_text))[0]
        self.jump(again if moves_on else missed)
        missed.exit, tx.block = ir.Jump(done, (FALSE,)), done
        return found

    def attempt(self, nodes: Sequence[Node], rest: _Rest, accept: Callable[[], None]) -> None:
        """`accept` writes what follows a match, up to a jump. This goes on where all the choices have failed."""
        tx, outer, start, base = self.tx, (self.failed, self.resumes, self.has_pushed), self.at, self.top
        self.failed, self.resumes, self.has_pushed, exhausted = _label(), [], False, _label()
        self.sequence(nodes, rest)
        accept()
        self.enter(self.failed)
        if self.has_pushed:
            self.jump_unless(tx.emit("ne", self.top, base), exhausted)
            tx.apply(_let_cancel)
            self.top = tx.emit("sub", self.top, word(_ENTRY_BYTES))
            kind, self.at = self.entry(0), self.entry(1)
            for count, resume in enumerate(self.resumes, 1):
                self.jump_unless(tx.emit("ne", kind, word(count)), resume)
            tx.emit("store", self.at, self.entry(2))
        self.jump(self.failed if self.has_pushed else exhausted)
        tx.block, self.at, self.top = exhausted, start, base
        self.failed, self.resumes, self.has_pushed = outer

    def sequence(self, nodes: Sequence[Node], rest: _Rest) -> None:
        rests = [rest]
        for node in reversed(nodes[1:]):
            rests.append(rests[-1].after(node))
        for node, following in zip(nodes, reversed(rests), strict=False):
            self.node(node, following)

    def node(self, node: Node, rest: _Rest) -> None:
        tx = self.tx
        match node:
            case tree.Literal(text):
                content = tx.lift(text.encode("utf-8" if self.regex.is_text else "latin-1", "surrogatepass"))
                self.expect_bytes(*tx.operands(content, bytes)[:2])
            case tree.Run():
                self.run(node, rest)
            case tree.Repeat():
                self.repeat(node, rest)
            case tree.Choice(alternatives):
                self.choice(alternatives, rest)
            case tree.Mark(slot, needs_undoing):
                self.note(slot, tx.emit("sub", self.at, self.begin), needs_undoing)
            case tree.Anchor():
                self.expect(self.anchor(node))
            case tree.Atomic():
                self.atomic(node)
            case tree.Reference(group):
                start, end = self.noted(2 * group), self.noted(2 * group + 1)
                self.expect(tx.emit("ge", end, word(0)))
                self.expect_bytes(tx.emit("add", self.begin, start), tx.emit("sub", end, start))

    def run(self, node: tree.Run, rest: _Rest) -> None:
        tx, chosen, (_, least, most, is_greedy) = self.tx, node.item.characters, node
        if least == most or not chosen.members & rest.first or (is_greedy and rest.is_certain):
            self.take(chosen, least, most)
            return
        if least:
            self.take(chosen, least, least)
        attempt, resume = _label(), _label()
        if is_greedy:
            tx.emit("store", tx.emit("add", self.top, word(16)), self.at)
            self.take(chosen, 0, most if most == UNBOUNDED else most - least)
        self.jump(attempt)
        self.enter(resume)
        if is_greedy:
            self.at = tx.emit("sub", self.at, word(1))
        else:
            self.take(chosen, 1, 1)
        self.fall_into(attempt)
        if is_greedy:
            floor = self.entry(2)
            self.at = self.call(_back_to, *self.starts(rest.first), self.at, self.end, floor)[0]
            self.expect(tx.emit("ge", self.at, floor))
        else:
            self.skip_all_but(rest.first, chosen)
        self.push(resume)

    def repeat(self, node: tree.Repeat, rest: _Rest) -> None:
        tx, count, last = self.tx, node.slot, node.slot + 1
        head, optional, body, tail = _label(), _label(), _label(), _label()
        is_counted, inside = node.least > 1 or node.most != UNBOUNDED, first_of(node.body, rest.first)
        if is_counted:
            self.note(count, word(0), True)
        if node.may_be_empty:
            self.note(last, word(-1), True)
        self.jump(body if node.least else head)
        self.enter(head)
        if node.least > 1:
            self.jump_unless(tx.emit("ge", self.noted(count), word(node.least)), body)
        if node.most != UNBOUNDED:
            self.jump_unless(tx.emit("lt", self.noted(count), word(node.most)), tail)
        if node.may_be_empty:
            self.jump_unless(tx.emit("ne", self.noted(last), self.at), tail)
        if node.is_greedy:
            self.fork(inside, rest.first, tail)
        else:
            self.fork(rest.first, inside, optional)
        self.jump(optional if node.is_greedy else tail)
        self.enter(optional)
        if node.may_be_empty:
            self.note(last, self.at, True)
        self.fall_into(body)
        if is_counted:
            self.note(count, tx.emit("add", self.noted(count), word(1)), True)
        self.sequence(node.body, _Rest(inside | rest.first))
        self.jump(head)
        self.enter(tail)

    def choice(self, alternatives: Sequence[Sequence[Node]], rest: _Rest) -> None:
        merged, firsts = _label(), [first_of(each, rest.first) for each in alternatives]
        later = [0] * len(firsts)
        for index in reversed(range(len(firsts) - 1)):
            later[index] = later[index + 1] | firsts[index + 1]
        for nodes, first, others in zip(alternatives[:-1], firsts, later, strict=False):
            self.fork(first, others, otherwise := _label())
            self.sequence(nodes, _Rest(rest.first))
            self.jump(merged)
            self.enter(otherwise)
        self.sequence(alternatives[-1], _Rest(rest.first))
        self.fall_into(merged)

    def atomic(self, node: tree.Atomic) -> None:
        start, base, failed, passed = self.at, self.top, self.failed, _label()
        if_found, if_not = (failed, passed) if node.is_negated else (passed, failed)
        if node.behind:
            earlier = self.call(_back_by, self.at, self.begin, number(node.behind), number(self.regex.is_text))[0]
            self.jump_unless(self.tx.emit("ge", earlier, self.begin), if_not)
            self.at = earlier

        def accept() -> None:
            self.at, self.top = start if node.is_assertion else self.at, base
            self.jump(if_found)

        self.attempt(node.body, _Rest(ANYTHING, True), accept)
        self.at = start
        self.jump(if_not)
        self.enter(passed)

    def anchor(self, node: tree.Anchor) -> Operand:
        tx, name = self.tx, node.name
        if name.startswith("BEGINNING"):
            return self.call(_is_start, self.at, self.begin, number(node.is_multiline and name == "BEGINNING"))[0]
        if name == "END_STRING":
            return tx.emit("eq", self.at, self.end)
        if name == "END":
            return self.call(_is_line_end, self.at, self.end, number(node.is_multiline))[0]
        plan = *self.plan(node.word.characters, True), number(self.regex.is_text)
        differs = self.call(_is_boundary, *plan, self.at, self.begin, self.end)[0]
        if name == "BOUNDARY":
            return differs
        return tx.emit(
            "and", tx.negate(differs), TRUE if _EMPTY_IS_NO_BOUNDARY else tx.emit("ne", self.begin, self.end)
        )

    # Looking at the text.

    def take(self, chosen: Characters, least: int, most: int) -> None:
        plan = self.plan(chosen, least > 1 or most != UNBOUNDED)
        self.at, count = self.call(run_of, *plan, self.at, self.end, number(most))
        if least:
            self.expect(self.tx.emit("ge", count, word(least)))

    def skip_all_but(self, first: int, chosen: Characters) -> None:
        """Passes over those of the chosen characters that are not in `first`."""
        if members := chosen.members & ~first:
            self.take(Characters(members, chosen.is_text), 0, UNBOUNDED)

    def expect_bytes(self, address: Operand, size: Operand) -> None:
        after = self.tx.emit("add", self.at, size)
        self.expect(self.tx.emit("le", after, self.end))
        self.expect(self.call(same_bytes, self.at, address, size)[0])
        self.at = after

    def fork(self, first: int, others: int, otherwise: Block) -> None:
        """Goes on with what starts with `first`, and has `otherwise` tried if that fails."""
        if first != ANYTHING:
            self.jump_unless(self.call(_may_start, *self.starts(first), self.at, self.end)[0], otherwise)
        mine, theirs = (ByteSet.starting(each, self.regex.is_text).members for each in (first, others))
        if mine & theirs or first & others:
            self.push(otherwise)

    def plan(self, chosen: Characters, counts: bool) -> tuple[Value, ...]:
        skipped, edges = chosen.plan(counts)
        return Static(skipped), self.tx.lift(edges), number(chosen.is_sure)

    def starts(self, first: int) -> tuple[Value, Value]:
        return Static(ByteSet.starting(first, self.regex.is_text)), number(bool(first & END))

    def call(self, function: Any, *arguments: Value | Operand) -> list[Operand]:
        result = self.tx.apply(function, *[each if isinstance(each, Value) else scalar(each) for each in arguments])
        return self.tx.operands(result, self.tx.type_of(result)) if isinstance(result, Data | Fields) else []

    # The slots and the stack.

    def noted(self, slot: int) -> Operand:
        return self.tx.emit("load_word", self.tx.emit("add", self.slots, word(8 * slot)))

    def note(self, slot: int, value: Operand, needs_undoing: bool = False) -> None:
        address = self.tx.emit("add", self.slots, word(8 * slot))
        if needs_undoing:
            self._push(word(_UNDO), address, self.noted(slot))
        self.tx.emit("store", address, value)

    def entry(self, index: int) -> Operand:
        """A word of the entry that is just above the stack."""
        return self.tx.emit("load_word", self.tx.emit("add", self.top, word(8 * index)))

    def push(self, resume: Block) -> None:
        self.resumes.append(resume)
        self._push(word(len(self.resumes)), self.at)

    def _push(self, *words: Operand) -> None:
        """The arena has room for one entry past its end."""
        for index, each in enumerate(words):
            self.tx.emit("store", self.tx.emit("add", self.top, word(8 * index)), each)
        self.top, self.has_pushed = self.tx.emit("add", self.top, word(_ENTRY_BYTES)), True
        self.tx.guard(self.tx.emit("lt", self.top, self.limit))

    # Control.

    def enter(self, label: Block) -> None:
        self.tx.block, (self.at, self.top) = label, label.parameters

    def jump(self, label: Block) -> None:
        self.tx.block.exit = ir.Jump(label, (self.at, self.top))

    def fall_into(self, label: Block) -> None:
        self.jump(label)
        self.enter(label)

    def jump_unless(self, condition: Operand, label: Block) -> None:
        yes, no = Block(), Block()
        self.tx.block.exit, self.tx.block = ir.Branch((condition,), yes, no), no
        self.jump(label)
        self.tx.block = yes

    def expect(self, condition: Operand) -> None:
        self.jump_unless(condition, self.failed)


def _label() -> Block:
    block = Block()
    block.parameters += Var(Kind.WORD), Var(Kind.WORD)
    return block


def _is_anchored(nodes: Sequence[Node]) -> bool:
    first = next((node for node in nodes if not isinstance(node, tree.Mark)), None)
    return isinstance(first, tree.Anchor) and first.name.startswith("BEGINNING") and not first.is_multiline


def _let_cancel() -> None:
    """This is not `machine` code, in which polling does nothing."""
    poll()


@machine
def _may_start(first: ByteSet, at_end: bool, at: int, end: int) -> bool:
    return select(at < end, has_byte(first, load_byte(at)), at_end)


@machine
def _back_to(first: ByteSet, at_end: bool, at: int, end: int, floor: int) -> int:
    while at >= floor and not _may_start(first, at_end, at, end):
        at -= 1
    return at


@machine
def _back_by(at: int, begin: int, count: int, is_text: bool) -> int:
    """Before `begin` if there are not so many characters."""
    while count and at >= begin:
        at -= 1
        count -= not is_text or at < begin or load_byte(at) & 0xC0 != 0x80
    return at


@machine
def _next_character(at: int, end: int, is_text: bool) -> int:
    at += 1
    while is_text and (at < end) & (load_byte(at) & 0xC0 == 0x80):
        at += 1
    return at


@machine
def _is_start(at: int, begin: int, of_line: bool) -> bool:
    return at == begin or (of_line and load_byte(at - 1) == _LF)


@machine
def _is_line_end(at: int, end: int, of_any_line: bool) -> bool:
    return (at == end) | (load_byte(at) == _LF) & (of_any_line | (at + 1 == end))


@routine
def _is_boundary(letters: ByteSet, edges: bytes, is_sure: bool, is_text: bool, at: int, begin: int, end: int) -> bool:
    before = at > begin and run_of(letters, edges, is_sure, _back_by(at, begin, 1, is_text), end, 1)[1] != 0
    return before != (run_of(letters, edges, is_sure, at, end, 1)[1] != 0)
