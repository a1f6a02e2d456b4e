import ast
import math
from types import FunctionType

import pytest

from emberline.frontend import definition_of, look_up, outer_names


def defined(text, filename):
    scope = {}
    exec(compile(text, filename, "exec"), scope)
    return scope


@pytest.fixture
def proven(request):
    """Runs the text, and gives the proven source of the function that it calls `f`."""

    def proven(text, shown=None):
        code = defined(text, request.node.name)["f"].__code__
        node = definition_of(code, lambda _: shown or text)
        return node and ast.unparse(node)

    return proven


def test_the_right_one_of_several_lambdas_on_a_line_is_found(proven):
    assert proven("e, f, g = lambda x: x + 1, lambda x: x + 1.0, lambda x: x + 1") == "lambda x: x + 1.0"


def test_source_that_has_changed_is_refused(proven):
    assert proven("f = lambda x: x + 1", shown="f = lambda x: x + 2") is None


def test_missing_source_is_asked_for_again_and_a_proof_is_kept():
    text = "f = lambda x: -x"
    first, second = (defined(text, "kept.py")["f"].__code__ for _ in range(2))
    assert definition_of(first, lambda _: None) is None
    node = definition_of(first, lambda _: text)
    assert isinstance(node, ast.Lambda)
    assert definition_of(second, lambda _: None) is node


def test_private_names_in_a_method_are_spelled_as_they_run(proven):
    text = "class _Outer:\n class _C:\n  def m(self, __x): return self.__n + __x + g(__k=self.__d__)\nf = _Outer._C.m"
    assert proven(text) == "def m(self, _C__x):\n    return self._C__n + _C__x + g(__k=self.__d__)"


def test_a_lambda_in_a_method_is_mangled_too(proven):
    assert proven("class C:\n def m(self): return lambda x: self.__n\nf = C().m()") == "lambda x: self._C__n"


def test_a_method_that_uses_its_class_is_proven(proven):
    assert "super().m(__class__)" in proven("class C:\n def m(self): return super().m(__class__)\nf = C.m")


def test_outer_names_reach_into_nested_code_and_leave_out_attributes_and_locals():
    step = 2

    def function(line):
        parts = line.split()
        return sum(math.sqrt(len(part)) + step for part in parts)

    assert outer_names(function.__code__) == ("step", "sum", "math", "len")


def test_a_name_means_its_cell_then_its_global_then_its_builtin():
    def function():
        return late

    assert look_up(function, "late") is NotImplemented
    late = 5
    assert look_up(function, "late") == 5
    assert look_up(function, "math", "sqrt") is math.sqrt
    assert look_up(function, "len") is len
    assert look_up(function, "nothing") is look_up(function, "late", "real") is NotImplemented


def test_globals_with_code_of_their_own_are_out_of_reach():
    class Scope(dict):
        def __missing__(self, name):
            return max

    assert look_up(FunctionType((lambda: len).__code__, Scope()), "len") is NotImplemented
