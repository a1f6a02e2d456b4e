"""Translates expressions, and the targets that are assigned to."""

from __future__ import annotations

import ast
import operator
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from emberline.compiler.primitives import syntax
from emberline.compiler.translate.arity import expected_arguments
from emberline.compiler.translate.builder import Join
from emberline.compiler.translate.frames import Closure, Frame, assigned_names
from emberline.compiler.translate.translator import Translator
from emberline.compiler.values import NONE, Data, DeadEnd, Fields, Refused, Static, Value, number, scalar
from emberline.frontend import Definition, equivalent_text

OPERATORS: dict[type, Any] = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.Div: "truediv",
    ast.FloorDiv: "floordiv",
    ast.Mod: "mod",
    ast.Pow: "pow",
    ast.LShift: "lshift",
    ast.RShift: "rshift",
    ast.MatMult: "matmul",
    ast.BitAnd: "and",
    ast.BitOr: "or",
    ast.BitXor: "xor",
    ast.USub: "neg",
    ast.UAdd: "pos",
    ast.Invert: "invert",
    ast.Eq: "eq",
    ast.NotEq: "ne",
    ast.Lt: "lt",
    ast.LtE: "le",
    ast.Gt: "gt",
    ast.GtE: "ge",
}
_CONVERSIONS = {ord("s"): str, ord("r"): repr, ord("a"): ascii}
_SHOWN_CHARACTERS = 60


def operator_for(node: ast.AST, prefix: str = "") -> Any:
    return getattr(operator, f"__{prefix}{OPERATORS[type(node)]}__")


def locate(tx: Translator, node: ast.stmt | ast.expr, refusal: Refused) -> None:
    """Raises it with the user's innermost line, and the code there, unless it has those."""
    code = tx.frame.home.function.__code__
    if not (refusal.line or tx.frame.home.source is None or equivalent_text(code) or _is_library(tx)):
        text = ast.unparse(node).partition("\n")[0]
        shown = text if len(text) <= _SHOWN_CHARACTERS else text[:_SHOWN_CHARACTERS] + "..."
        placed = Refused(f"{refusal}, in `{shown}`")
        placed.filename, placed.line, placed.step = code.co_filename, node.lineno, refusal.step
        raise placed from refusal


def _is_library(tx: Translator) -> bool:
    """Whether this is code of Python's or Emberline's own, of which the user's call says more than any line."""
    package = str(tx.frame.home.function.__module__).partition(".")[0]
    return package == "emberline" or package in sys.stdlib_module_names


def evaluate(tx: Translator, node: ast.expr) -> Value:
    try:
        if type(node) is not ast.Name:
            return tx.lift(node.value) if type(node) is ast.Constant else _evaluate(tx, node)
        if (variable := tx.frame.variable(node.id)) is None:
            return tx.outer_name(node.id)
        found = tx.read(variable)
        tx.reads.append((variable, tx.variables[variable]))
        return found
    except Refused as refusal:
        locate(tx, node, refusal)
        raise


def _evaluate(tx: Translator, node: ast.expr) -> Value:
    match node:
        case ast.BinOp(left, sign, right):
            return tx.apply(operator_for(sign), evaluate(tx, left), evaluate(tx, right))
        case ast.Call(ast.Attribute(owner, name), arguments, keywords):  # Each type has a method of its own.
            return tx.split(
                evaluate(tx, owner),
                lambda each: _call(tx, tx.attribute(each, name), arguments, keywords),
            )
        case ast.Call(function, arguments, keywords):
            return _call(tx, evaluate(tx, function), arguments, keywords)
        case ast.Compare(left, signs, rights):
            return _compare(tx, evaluate(tx, left), signs, rights)
        case ast.Attribute(owner, name):
            return tx.attribute(evaluate(tx, owner), name)
        case ast.Subscript(owner, index):
            return tx.apply(operator.getitem, evaluate(tx, owner), evaluate(tx, index))
        case ast.Tuple(items):
            return Fields(_spread(tx, items))
        case ast.UnaryOp(ast.Not(), operand):
            return scalar(tx.negate(tx.truth(evaluate(tx, operand))))
        case ast.UnaryOp(sign, operand):
            return tx.apply(operator_for(sign), evaluate(tx, operand))
        case ast.BoolOp(sign, operands):
            return _short_circuit(tx, isinstance(sign, ast.And), operands)
        case ast.IfExp(condition, yes, no):
            return branch(tx, condition, lambda: evaluate(tx, yes), lambda: evaluate(tx, no))
        case ast.Slice():
            bounds = [evaluate(tx, each) if each else NONE for each in (node.lower, node.upper, node.step)]
            return tx.apply(syntax.Slice, *bounds)
        case ast.NamedExpr(target, value):
            assign(tx, target, result := evaluate(tx, value))
            return result
        case ast.Lambda():
            return close_over(tx, node)
        case ast.Yield(value):
            assert tx.frame.on_yield is not None
            tx.frame.on_yield(evaluate(tx, value) if value else NONE)
            return NONE
    return _display(tx, node)


def _display(tx: Translator, node: ast.expr) -> Value:
    match node:
        case ast.List(items) | ast.Set(items):
            made = tx.apply(list if isinstance(node, ast.List) else set)
            for item in items:
                many = isinstance(item, ast.Starred)
                method = (list.append, list.extend, set.add, set.update)[2 * isinstance(node, ast.Set) + many]
                tx.apply(method, made, evaluate(tx, item.value if isinstance(item, ast.Starred) else item))
            if all(isinstance(item, ast.Constant) and type(item.value) is str for item in items):
                tx.notes[list, tx.type_of(made).sites] = tuple(map(ast.literal_eval, items))
            return tx.as_hinted(made)
        case ast.Dict(keys, values):
            entries: list[Value] = []
            for key, value in zip(keys, values, strict=True):
                if key is None:
                    entries += [Fields([tx.lift(name), each]) for name, each in _named(tx, evaluate(tx, value)).items()]
                else:
                    entries.append(Fields([evaluate(tx, key), evaluate(tx, value)]))
            return tx.apply(syntax.dict_display, *entries)
        case ast.GeneratorExp(item, clauses):
            return _generator(tx, clauses, lambda: evaluate(tx, item))
        case ast.ListComp(item, clauses) | ast.SetComp(item, clauses):
            items_made = _generator(tx, clauses, lambda: evaluate(tx, item))
            return tx.apply(list if isinstance(node, ast.ListComp) else set, items_made)
        case ast.DictComp(key, value, clauses):
            made = tx.apply(syntax.dict_display)

            def put() -> Value:
                return tx.apply(operator.setitem, made, evaluate(tx, key), evaluate(tx, value))

            tx.each(_generator(tx, clauses, put, names_are_known=True), lambda _: None)
            return made
        case ast.JoinedStr(pieces):
            return tx.apply(syntax.concatenate, *[evaluate(tx, piece) for piece in pieces] or [tx.lift("")])
        case ast.FormattedValue(value, conversion, specification):
            shown = evaluate(tx, value)
            how = tx.lift("".join([_format_part(tx, part) for part in getattr(specification, "values", ())]))
            return tx.apply(format, tx.apply(_CONVERSIONS[conversion], shown) if conversion > 0 else shown, how)
    raise Refused("syntax that is not compiled")


def _format_part(tx: Translator, node: ast.expr) -> str:
    """Of the format in an f-string, which may take its width or precision from a constant."""
    is_plain = isinstance(node, ast.FormattedValue) and node.conversion < 0 and not node.format_spec
    part = evaluate(tx, node.value if is_plain else node)  # type: ignore[attr-defined]
    if not isinstance(part, Data):
        raise Refused("a format with a part that is not a number or a string")
    return str(tx.constant(part))


def test(tx: Translator, node: ast.expr, otherwise: Join) -> None:
    """Goes on where the condition holds. It makes no value, so `a and b` needs no type that holds both."""
    match node:
        case ast.BoolOp(ast.And(), operands):
            for operand in operands:
                test(tx, operand, otherwise)
        case ast.BoolOp(ast.Or(), [*operands, last]):
            passed = Join(tx)
            with suppress(DeadEnd):
                for operand in operands:
                    _test_not(tx, operand, passed)
                test(tx, last, otherwise)
                passed.arrive()
            passed.enter()
        case ast.UnaryOp(ast.Not(), operand):
            _test_not(tx, operand, otherwise)
        case _:
            try:
                tx.leave_unless(tx.truth(evaluate(tx, node)), otherwise)
            except Refused as refusal:
                locate(tx, node, refusal)
                raise


def _test_not(tx: Translator, node: ast.expr, otherwise: Join) -> None:
    failed = Join(tx)
    with suppress(DeadEnd):
        test(tx, node, failed)
        otherwise.arrive()
    failed.enter()


def branch(tx: Translator, condition: ast.expr, yes: Callable[[], Value], no: Callable[[], Value]) -> Value:
    otherwise, merged = Join(tx), Join(tx)
    with suppress(DeadEnd):
        test(tx, condition, otherwise)
        merged.arrive(yes())
    with suppress(DeadEnd):
        otherwise.enter()
        merged.arrive(no())
    return merged.enter()


def assign(tx: Translator, target: ast.expr, value: Value) -> None:
    match target:
        case ast.Name(name) if variable := tx.frame.variable(name):
            tx.variables[variable] = value
            tx.changes.append(variable)
        case ast.Name(name) if isinstance(value, Static) and value.source == getattr(tx.outer_name(name), "source", -1):
            pass  # as after `accumulator += 1`
        case ast.Tuple(parts) | ast.List(parts):
            stars = [index for index, part in enumerate(parts) if isinstance(part, ast.Starred)]
            unpacked = tx.apply(syntax.unpack, value, number(len(parts)), number(stars[0] if stars else -1))
            assert isinstance(unpacked, Fields)
            for part, field in zip(parts, unpacked.fields, strict=True):
                assign(tx, part.value if isinstance(part, ast.Starred) else part, field)
        case ast.Subscript(owner, index):
            tx.apply(operator.setitem, evaluate(tx, owner), evaluate(tx, index), value)
        case _:
            raise Refused("a change outside the function")


def close_over(tx: Translator, node: Definition) -> Closure:
    declared = node.args
    positional = reversed(declared.posonlyargs + declared.args)
    given = [*zip(positional, reversed(declared.defaults), strict=False)]
    given += [(each, value) for each, value in zip(declared.kwonlyargs, declared.kw_defaults, strict=True) if value]
    tx.frame.is_captured = True
    return Closure(node, tx.frame.home, tx.frame, {each.arg: evaluate(tx, value) for each, value in given}.get)


def _call(tx: Translator, callee: Value, arguments: Sequence[ast.expr], keywords: Sequence[ast.keyword]) -> Value:
    match arguments:
        case [ast.Starred(rows)] if isinstance(callee, Static) and callee.value is zip and not keywords:
            return tx.apply(syntax.zip_all, evaluate(tx, rows))
    return tx.call(callee, _spread(tx, arguments, callee), _keywords(tx, keywords))


def _spread(tx: Translator, nodes: Sequence[ast.expr], callee: Value = NONE) -> list[Value]:
    values: list[Value] = []
    for later, node in enumerate(nodes, 1 - len(nodes)):
        if not isinstance(node, ast.Starred):
            values.append(evaluate(tx, node))
        elif isinstance(many := evaluate(tx, node.value), Fields) and issubclass(many.kind, tuple):
            values += many.fields
        elif (count := expected_arguments(tx, callee) - len(values) + later) > 0:
            values += syntax.exactly(tx, many, count)
        else:
            raise Refused("* before something of no fixed length")
    return values


def _keywords(tx: Translator, nodes: Sequence[ast.keyword]) -> dict[str, Value]:
    keywords: dict[str, Value] = {}
    for node in nodes:
        value = evaluate(tx, node.value)
        more = {node.arg: value} if node.arg else _named(tx, value)
        if not keywords.keys().isdisjoint(more):
            raise Refused("an argument given twice")
        keywords |= more
    return keywords


def _named(tx: Translator, value: Value) -> dict[str, Value]:
    if isinstance(value, Fields) and issubclass(value.kind, syntax.StandIn):
        value = tx.apply(syntax.as_struct, value)
    if not (isinstance(value, Fields) and value.kind is dict):
        raise Refused("** before something with no fixed keys")
    return dict(zip(value.names, value.fields, strict=True))


def _compare(tx: Translator, left: Value, signs: Sequence[ast.cmpop], rights: Sequence[ast.expr]) -> Value:
    sign, node = signs[0], rights[0]
    is_sought = isinstance(sign, ast.In | ast.NotIn) and len(signs) == 1
    if is_sought and isinstance(node, ast.List | ast.Set) and ast.Starred not in map(type, node.elts):
        right: Value = Fields(_spread(tx, node.elts))  # no list is needed
        if isinstance(node, ast.Set):
            tx.apply(syntax.require_hashable, Fields([left, right]))
    else:
        right = evaluate(tx, node)
    if isinstance(sign, ast.In | ast.NotIn | ast.Is | ast.IsNot):
        holds = tx.apply(operator.contains, right, left) if isinstance(sign, ast.In | ast.NotIn) else None
        result = holds or tx.apply(operator.is_, left, right)
        result = result if isinstance(sign, ast.In | ast.Is) else scalar(tx.negate(tx.truth(result)))
    else:
        result = tx.apply(operator_for(sign), left, right)
    if len(signs) == 1:
        return result
    return tx.choose(tx.truth(result), lambda: _compare(tx, right, signs[1:], rights[1:]), lambda: number(False))


def _short_circuit(tx: Translator, is_and: bool, operands: Sequence[ast.expr]) -> Value:
    first = evaluate(tx, operands[0])
    if len(operands) == 1:
        return first
    decided = Join(tx)

    def decide(member: Value) -> Value:
        holds = tx.truth(member)
        is_flag = isinstance(member, Data) and member.type is bool
        tx.leave_unless(holds if is_and else tx.negate(holds), decided, number(not is_and) if is_flag else member)
        return NONE

    with suppress(DeadEnd):
        tx.split(first, decide)
        decided.arrive(_short_circuit(tx, is_and, operands[1:]))
    return decided.enter()


def iterable_of(tx: Translator, node: ast.expr) -> Value:
    """What a loop goes over. Nothing else can see a list that is written there, so a tuple will do."""
    is_plain = isinstance(node, ast.List) and ast.Starred not in map(type, node.elts)
    if isinstance(node, ast.List) and is_plain and syntax.UNROLLING in tx.hints.needs:
        return Fields(_spread(tx, node.elts))
    return evaluate(tx, node)


def _generator(
    tx: Translator, clauses: Sequence[ast.comprehension], item: Callable[[], Value], names_are_known: bool = False
) -> Value:
    parent, first = tx.frame, iterable_of(tx, clauses[0].iter)
    names = frozenset(assigned_names(clause.target for clause in clauses))
    parent.is_captured = True

    def loop(iterable: Value, level: int, body: Callable[[Value], None]) -> None:
        def step(value: Value) -> None:
            skipped = Join(tx)
            with suppress(DeadEnd):
                assign(tx, clauses[level].target, value)
                for condition in clauses[level].ifs:
                    test(tx, condition, skipped)
                if level + 1 < len(clauses):
                    loop(iterable_of(tx, clauses[level + 1].iter), level + 1, body)
                else:
                    body(item())
                skipped.arrive()
            skipped.enter()

        tx.each(iterable, step)

    def each(body: Callable[[Value], None]) -> None:
        resumed = tx.from_here(body)
        with tx.within(Frame(tx.site(tx.frame.number, clauses[0]), names, parent.home, parent)):
            loop(first, 0, resumed)

    if any(clause.is_async for clause in clauses):
        raise Refused("async")
    first = tx.apply(syntax.unrolled, first) if names_are_known else first
    first = first if isinstance(first, Static) else tx.apply(syntax.checked_iterable, first)
    items = tx.lazy(each)
    if len(clauses) == 1 and not clauses[0].ifs:
        items.made_by = map, NONE, first
    return items
