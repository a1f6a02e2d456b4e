"""Guesses how many items `*items` gives to a call. A record that has another number is handed back."""

from __future__ import annotations

import re
from types import FunctionType

from emberline.compiler.table import primitives_for
from emberline.compiler.translate.frames import Closure
from emberline.compiler.translate.translator import Translator
from emberline.compiler.values import Bound, Static, Value
from emberline.records.types import declared_fields, is_row


def expected_arguments(tx: Translator, callee: Value) -> int:
    """Not positive if there is no telling."""
    if isinstance(callee, Bound):
        if isinstance(callee.function, Static) and callee.function.value is str.format:
            fields = re.findall(r"\{([0-9]*)", tx.constant(callee.arguments[0]).replace("{{", ""))
            return max([fields.count(""), *(int(field) + 1 for field in fields if field)])
        return expected_arguments(tx, callee.function) - len(callee.arguments) - len(callee.keywords)
    if isinstance(callee, Closure):
        declared = callee.node.args
        return 0 if declared.vararg else len(declared.posonlyargs + declared.args)
    if not isinstance(callee, Static):
        return 0
    target = callee.value
    if type(target) is FunctionType and not primitives_for(target):
        return expected_arguments(tx, tx.closure_of(target, callee.source))
    if isinstance(target, type):
        names = declared_fields(target) or ()
        return 0 if "microsecond" in names and target.__module__ == "datetime" else len(names)
    return len(target) if is_row(type(target)) else 0
