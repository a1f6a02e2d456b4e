"""Keeps account of the time that functions take in Python, from which `choose` tells when compiling them pays."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from functools import cache

from emberline.frontend.callables import unwrapped
from emberline.fusion.plan import Source
from emberline.fusion.steps import Function
from emberline.records.batch import Batch, Objects
from emberline.records.sizes import weigh_all
from emberline.records.types import Never, Type
from emberline.shuffle.spill import not_counted

_MOST_TASKS_AHEAD = 4
_OBJECT_BYTES_PER_BYTE = 4
_MOST_ACCOUNTS = 1024
_spent: dict[object, float] = {}
_outputs: dict[object, Type] = {}


class Account:
    """It is the process's, by the functions' code. So the tasks of a stage, and the rounds of a job, add up."""

    def __init__(self, functions: Sequence[Function], source: Source, is_worth: Callable[[float], bool]) -> None:
        found = [unwrapped(function)[0] for function in functions]
        self._key = tuple([getattr(each, "__code__", None) or getattr(each, "__name__", type(each)) for each in found])
        self._source = source
        self._is_worth = is_worth

    def pays(self) -> bool:
        return self._is_worth(_spent.get(self._key, 0.0))

    def is_forced(self) -> bool:
        return self._is_worth(0.0)

    def spend(self, seconds: float) -> None:
        if len(_spent) == _MOST_ACCOUNTS:
            _spent.clear()
            _outputs.clear()
        _spent[self._key] = _spent.get(self._key, 0.0) + seconds

    def project(self, seconds: float, sample: Batch) -> None:
        """Books the task at this rate or, if that tips the balance, this executor's share of the stage."""
        source = self._source
        if source.records is not None:
            size, stage, done = source.records, source.stage_records, len(sample)
        else:
            done = weigh_all(sample) // _OBJECT_BYTES_PER_BYTE if isinstance(sample, Objects) else sample.nbytes
            size, stage = source.bytes or done, source.stage_bytes
        rate = seconds / max(done, 1)
        share = max(size, min((stage or 0) / 2, _MOST_TASKS_AHEAD * size))
        self.spend(rate * (share if self._is_worth(_spent.get(self._key, 0.0) + rate * share) else size))

    def note_output(self, type_: Type) -> None:
        _outputs[self._key] = type_

    def output_type(self) -> Type:
        return _outputs.get(self._key, Never)


@cache
@not_counted()
def why_unavailable() -> str:
    """Empty if the compiler's back end can be loaded. If not, this says so, once."""
    try:
        import emberline.compiler.backend.llvm
        import emberline.compiler.kernel  # noqa: F401
    except (ImportError, OSError) as error:
        problem = f"llvmlite cannot be loaded ({str(error).splitlines()[0]})"
        remedy = "Reinstall it with `pip install --force-reinstall llvmlite`, or set spark.emberline.compile=never."
        print(f"Emberline runs functions in Python, since {problem}. {remedy}", file=sys.stderr)
        return problem
    return ""
