"""Rewrites one application of a function as statements or an expression for the loop.

Locals get names of their own, parameters become the caller's variables, and `kv[1][0]` of a tuple that was never built
becomes the variable that holds that part. Every node keeps the user's line. Templates are shared, so nodes are copied,
never changed.
"""

from __future__ import annotations

import ast
from collections.abc import Sequence
from typing import Any, TypeVar

from emberline.fusion.inline.callees import Callee
from emberline.fusion.inline.scope import Scope
from emberline.fusion.inline.templates import Comprehension, comprehension_variables
from emberline.fusion.writer import Value, VirtualTuple

Node = TypeVar("Node", bound=ast.AST)
NOWHERE = ast.Pass(lineno=0, end_lineno=0, col_offset=0, end_col_offset=0)


class Expressions:
    """The part of an expansion that needs no statements."""

    def __init__(self, scope: Scope, callee: Callee, arguments: Sequence[Value], site: ast.stmt | ast.expr) -> None:
        self._scope = scope
        self._callee = callee
        self._site = site
        self._template = template = callee.template
        self._helpers = {(name, len(helper.parameters)): helper for name, helper in callee.helpers}
        self._shift = scope.origin(template, template.name, site)
        self._in_comprehension = False
        self._fixed = dict(zip(callee.parameters, arguments, strict=True))
        """Locals that are only another name for a value that does not change while the body runs."""
        self._fixed |= {name: scope.variable(place) for name, place in callee.bound}
        self._variables = {name: scope.writer.fresh(name) for name in template.stores}

    def expression(self, node: ast.expr) -> ast.expr:
        if (value := self._known(node)) is not None:
            return self._load(value, node)
        if isinstance(node, ast.Name) and node.id in self._variables:
            return self._copy(node, id=self._variables[node.id])
        if isinstance(node, ast.Name):
            read = self._scope.outer_name(self._callee, node.id)
            for part in ast.walk(read):
                self._place(part, node)
            return read
        if isinstance(node, ast.GeneratorExp):
            return self._generator(node)
        if isinstance(node, Comprehension):
            return self._comprehension(node, self._without_helpers(node.generators[0].iter))
        if isinstance(node, ast.Call) and (helper := self._helper(node)) and helper.template.only_expression:
            return self._helper_expression(node, helper)
        return self._copy(node)

    def _known(self, node: ast.expr) -> Value | None:
        """The unchanging value that a node stands for, if it takes no code to find."""
        match node:
            case ast.Name(name) if name not in self._variables:
                return self._fixed.get(name)
            case ast.Subscript(whole, position, ast.Load()):
                index = _constant_index(position)
                known = None if index is None else self._known(whole)
                if (
                    index is not None
                    and isinstance(known, VirtualTuple)
                    and -len(known.parts) <= index < len(known.parts)
                ):
                    return known.parts[index]
        return None

    def _at_hand(self, node: ast.expr) -> Value | None:
        """Like `_known`, for a value that is needed only until the body's next statement."""
        if isinstance(node, ast.Constant):
            return self._scope.constant(node.value)
        if isinstance(node, ast.Name) and node.id in self._variables:
            return self._variables[node.id]
        return self._known(node)

    def _generator(self, node: ast.GeneratorExp) -> ast.expr:
        """It may outlive the record, so it gets its own locals: `(lambda xs, n: (x * n for x in xs))(xs, n)`"""
        items, fresh = self._without_helpers(node.generators[0].iter), self._scope.writer.fresh
        captured = [ast.copy_location(ast.Name(name, ast.Load()), node) for name in self._template.captures[node]]
        captured = [name for name in captured if self._known(name) not in self._scope.bound]
        if not captured:
            return self._comprehension(node, items)
        arguments, outer = [items, *map(self.expression, captured)], self._variables
        copies = {name.id: fresh(name.id) for name in captured}
        self._variables, parameters = outer | copies, [fresh("items"), *copies.values()]
        body = self._comprehension(node, self._load(parameters[0], node.generators[0].iter))
        self._variables = outer
        maker = ast.Lambda(ast.arguments([], list(map(ast.arg, parameters)), None, [], [], None, []), body)
        return self._place(ast.Call(self._place(maker, node), arguments, []), node)

    def _comprehension(self, node: Comprehension, items: ast.expr) -> ast.expr:
        first, *others = node.generators
        outer = self._variables, self._helpers, self._in_comprehension
        own = comprehension_variables(node)
        self._variables = self._variables | {name: self._scope.writer.fresh(name) for name in sorted(own)}
        self._helpers = {call: helper for call, helper in self._helpers.items() if call[0] not in own}
        self._in_comprehension = True
        result = self._copy(node, generators=[self._copy(first, iter=items), *map(self._copy, others)])
        self._variables, self._helpers, self._in_comprehension = outer
        return result

    def _helper(self, node: ast.expr | None) -> Callee | None:
        match node:
            case ast.Call(ast.Name(name), arguments, []) if not any(isinstance(a, ast.Starred) for a in arguments):
                return self._helpers.get((name, len(arguments)))
        return None

    def _helper_expression(self, call: ast.Call, helper: Callee) -> ast.expr:
        """`body if name is helper and (a := argument) is a else name(argument)`"""
        at_hand = [self._at_hand(argument) for argument in call.args]
        if None in at_hand and self._in_comprehension:  # Where `:=` is slow or not allowed.
            return self._copy(call)
        tests: list[ast.expr] = [self._guard(call, helper)]
        values = [value or self._scope.writer.fresh("argument") for value in at_hand]
        for argument, found, value in zip(call.args, at_hand, values, strict=True):
            if found is None:
                assert isinstance(value, str)
                bind = ast.NamedExpr(ast.Name(value, ast.Store()), self.expression(argument))
                tests.append(ast.Compare(bind, [ast.Is()], [ast.Name(value, ast.Load())]))
        inner = Expressions(self._scope, helper, values, self._place(ast.Pass(), call))
        inner._in_comprehension = self._in_comprehension
        assert helper.template.only_expression
        body = inner.expression(helper.template.only_expression)
        test = ast.BoolOp(ast.And(), tests) if len(tests) > 1 else tests[0]
        return self._place(ast.IfExp(test, body, self._without_helpers(call)), call)

    def _guard(self, call: ast.Call, helper: Callee) -> ast.expr:
        """The name may be bound to something else at any time, even in the middle of a partition."""
        expected = self._scope.variable(helper.target)
        return ast.Compare(self.expression(call.func), [ast.Is()], [self._load(expected, call)])

    def _without_helpers(self, node: ast.expr) -> ast.expr:
        helpers, self._helpers = self._helpers, {}
        result = self.expression(node)
        self._helpers = helpers
        return result

    def _load(self, value: Value, at: ast.AST) -> ast.expr:
        return self._place(ast.Name(self._scope.writer.name(value), ast.Load()), at)

    def _copy(self, node: Node, **changed: Any) -> Node:
        fields = {name: self._field(value) for name, value in ast.iter_fields(node) if name not in changed}
        return self._place(type(node)(**fields, **changed), node)

    def _field(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self._field(item) for item in value]
        if isinstance(value, ast.expr):
            return self.expression(value)
        return self._copy(value) if isinstance(value, ast.AST) and value._fields else value

    def _place(self, node: Node, at: Any) -> Node:
        """Gives a new node the position of `at`. Engine code has no frame of its own, and takes its caller's."""
        if hasattr(at, "lineno") and node._attributes:
            ast.copy_location(node, self._site if self._shift is None else at)
            for column in ("col_offset", "end_col_offset"):
                setattr(node, column, getattr(node, column) + (self._shift or 0))
        return node


class Expansion(Expressions):
    """A whole body. Early returns become `break`s out of a `while True` that runs once."""

    def __init__(self, scope: Scope, callee: Callee, arguments: Sequence[Value], site: ast.stmt = NOWHERE) -> None:
        super().__init__(scope, callee, arguments, site)
        self.yielded: list[tuple[str, Value]] = []
        """For each `yield`: the placeholder for the code that takes the value, and the value."""
        self._result: Value = ""
        self._returned = ""
        self._loop_depth = 0

    def statements(self, whole: str | None = None) -> tuple[list[ast.stmt], Value]:
        """The body and its result. That is in the variable `whole` if one is named, else in parts where possible."""
        body, fresh = self._template.body, self._scope.writer.fresh
        code: list[ast.stmt] = [
            self._set(self._variables[name], self._load(value, body[0]), body[0])
            for name, value in self._fixed.items()
            if name in self._variables
        ]
        returns = [node for statement in body for node in ast.walk(statement) if isinstance(node, ast.Return)]
        if not returns:
            return code + self._block(body), whole or self._scope.constant(None)
        if returns == body[-1:] and returns[0].value and not whole:
            code += self._block(body[:-1])
            return code, self._split(returns[0].value, code)
        width = 0 if whole else _common_width(returns)
        self._result = VirtualTuple(*[fresh("part") for _ in range(width)]) if width else whole or fresh("result")
        once = self._block(body)
        if self._returned:
            code.append(self._set(self._returned, ast.Constant(False), body[0]))
        ending = [] if isinstance(once[-1], ast.Break) else [ast.Break()]
        return [*code, self._place(ast.While(ast.Constant(True), once + ending, []), body[0])], self._result

    def _split(self, node: ast.expr, code: list[ast.stmt]) -> Value:
        """Adds the code that evaluates `node`, leaving tuple displays unbuilt."""
        if (value := self._at_hand(node)) is not None:
            # A generator may yield one tuple many times, and it must be the same object each time.
            return self._scope.writer.shared(value) if self._template.yields else value
        if parts := _display(node):
            return VirtualTuple(*[self._split(part, code) for part in parts])
        name = self._scope.writer.fresh()
        code += self._evaluate(name, node)
        return name

    def _evaluate(self, name: str, node: ast.expr) -> list[ast.stmt]:
        """`name = node`. Here, unlike inside an expression, there is room for a helper that has statements."""
        helper = self._helper(node)
        if helper is None or helper.template.only_expression:
            return [self._set(name, self.expression(node), node)]
        assert isinstance(node, ast.Call)
        code: list[ast.stmt] = []
        arguments = []
        for argument in node.args:
            if (value := self._at_hand(argument)) is None:
                code += self._evaluate(value := self._scope.writer.fresh("argument"), argument)
            arguments.append(value)
        code += Expansion(self._scope, helper, arguments, self._place(ast.Pass(), node)).statements(name)[0]
        call = self._set(name, self._without_helpers(node), node)
        return [self._place(ast.If(self._guard(node, helper), code, [call]), node)]

    def _block(self, statements: list[ast.stmt]) -> list[ast.stmt]:
        return [new for old in statements for new in self._statement(old)]

    def _suite(self, statements: list[ast.stmt]) -> list[ast.stmt]:
        return self._block(statements) or [ast.Pass() for _ in statements[:1]]

    def _statement(self, node: ast.stmt) -> list[ast.stmt]:
        match node:
            case ast.Return():
                return self._return(node)
            case ast.Expr(ast.Yield(value)):
                code: list[ast.stmt] = []
                item = self._split(value, code) if value else self._scope.constant(None)
                self.yielded.append((placeholder := self._scope.writer.fresh("inline"), item))
                return [*code, ast.Expr(ast.Name(placeholder, ast.Load()))]
            case ast.Assign([target], value) | ast.AnnAssign(target, _, ast.expr() as value):
                return self._assign(target, value, node)
            case ast.For() if node is self._template.lazy_loop:
                return self._lazy_loop(node)
            case ast.For() | ast.While():
                return self._loop(node)
            case ast.If(_, body, orelse):
                return [self._copy(node, body=self._suite(body), orelse=self._suite(orelse))]
            case ast.Try(body, handlers, orelse):
                body, orelse = self._suite(body), self._suite(orelse)
                handlers = [
                    self._copy(h, name=h.name and self._variables[h.name], body=self._suite(h.body)) for h in handlers
                ]
                return [self._copy(node, body=body, handlers=handlers, orelse=orelse)]
        return [self._copy(node)]

    def _assign(self, target: ast.expr, node: ast.expr, at: ast.stmt) -> list[ast.stmt]:
        if (value := self._known(node)) is not None:
            return self._unpack(target, value, at)
        if isinstance(target, ast.Name):
            if self._helper(node):  # Through a variable of its own, since the target may be one of the arguments.
                result = self._scope.writer.fresh()
                return [
                    *self._evaluate(result, node),
                    self._set(self._variables[target.id], self._load(result, at), at),
                ]
            return self._evaluate(self._variables[target.id], node)
        return [self._place(ast.Assign([self.expression(target)], self.expression(node)), at)]

    def _unpack(self, target: ast.expr, value: Value, at: ast.stmt) -> list[ast.stmt]:
        if isinstance(target, ast.Name) and self._template.stores[target.id] == 1 and target.id not in self._fixed:
            del self._variables[target.id]
            self._fixed[target.id] = value
            return []
        if isinstance(value, VirtualTuple) and len(targets := _display(target)) == len(value.parts):
            return [new for pair in zip(targets, value.parts, strict=True) for new in self._unpack(*pair, at)]
        return [self._place(ast.Assign([self.expression(target)], self._load(value, at)), at)]

    def _lazy_loop(self, node: ast.For) -> list[ast.stmt]:
        """The function itself evaluates only the first iterable. The rest has the generator expression's frame."""
        loop = self._copy(node, target=None, body=[])
        self._shift = self._scope.origin(self._template, "<genexpr>", self._site)
        loop.target, loop.body = self.expression(node.target), self._suite(node.body)
        return [loop]

    def _loop(self, node: ast.For | ast.While) -> list[ast.stmt]:
        self._loop_depth += 1
        body = self._suite(node.body)
        self._loop_depth -= 1
        code: list[ast.stmt] = [self._copy(node, body=body, orelse=self._suite(node.orelse))]
        if any(isinstance(inner, ast.Return) for statement in node.body for inner in ast.walk(statement)):
            code.append(self._place(ast.If(self._load(self._returned, node), [ast.Break()], []), node))
        return code

    def _return(self, node: ast.Return) -> list[ast.stmt]:
        code: list[ast.stmt] = []
        if isinstance(self._result, VirtualTuple):
            assert node.value
            for name, part in zip(self._result.parts, _display(node.value), strict=True):
                code += self._evaluate(self._scope.writer.name(name), part)
        elif node.value:
            code += self._evaluate(self._result, node.value)
        else:
            code.append(self._set(self._result, ast.Constant(None), node))
        if self._loop_depth:
            self._returned = self._returned or self._scope.writer.fresh("returned")
            code.append(self._set(self._returned, ast.Constant(True), node))
        return [*code, self._place(ast.Break(), node)]

    def _set(self, name: str, value: ast.expr, at: ast.AST) -> ast.stmt:
        return self._place(ast.Assign([ast.Name(name, ast.Store())], value), at)


def _display(node: ast.expr | None) -> list[ast.expr]:
    """The parts of `(a, b, ...)`. None are given for a constant tuple, which costs nothing to make."""
    if not isinstance(node, ast.Tuple) or any(isinstance(part, ast.Starred) for part in node.elts):
        return []
    return [] if all(isinstance(part, ast.Constant) for part in node.elts) else node.elts


def _common_width(returns: list[ast.Return]) -> int:
    widths = {len(_display(node.value)) for node in returns}
    return widths.pop() if len(widths) == 1 else 0


def _constant_index(node: ast.expr) -> int | None:
    match node:
        case ast.Constant(int(index)):
            return index
        case ast.UnaryOp(ast.USub(), ast.Constant(int(index))):
            return -index
    return None
