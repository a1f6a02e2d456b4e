"""Describes the released API: a line for each name, with its parameters if it has any.

`surface.txt` is what this printed with commit 4b1a944 on the path. Only a release may change that file.
"""

import inspect
from importlib import import_module

EXPORTING = """
    accumulators broadcast cloudpickle compat compat.py4j.clientserver compat.py4j.protocol conf context errors files
    insight insight.doctor insight.trace insight.whatif insight.why profiler rdd rddsampler resource resultiterable rpc
    serializers sql sql.types sql.utils statcounter status storagelevel taskcontext testing.utils ui.pages ui.rest util
"""
# What the manual showed, and the types without which it cannot be called.
SHOWN = {
    "fusion.run": "Options loop_source",
    "scheduler.core": "Scheduler",
    "scheduler.graph": "NarrowDependency RddNode ShuffleDependency",
    "simulation.harness": "Harness",
    "config.setting": "Settings",
}
SHOWN_WHOLE = "fusion.sinks fusion.steps scheduler.commands scheduler.inputs"


def parameters(value):
    """As in a `def`, with no annotations. A default that has no lasting `repr` is `...`."""
    try:
        signature = inspect.signature(value)
    except (TypeError, ValueError):
        return ""
    plain = [each.replace(annotation=each.empty, default=_default(each)) for each in signature.parameters.values()]
    return str(inspect.Signature(plain, __validate_parameters__=False)).replace("Ellipsis", "...")


def _default(parameter):
    lasting = parameter.default in (None, parameter.empty) or type(parameter.default) in (bool, int, float, str)
    return parameter.default if lasting else ...


def _names():
    package = import_module("emberline")
    yield from (("emberline", name) for name in sorted({*package.__all__, *package._HOMES}))
    for module in (f"emberline.{name}" for name in EXPORTING.split()):
        yield from ((module, name) for name in import_module(module).__all__)
    for module, names in SHOWN.items():
        yield from ((f"emberline.{module}", name) for name in names.split())
    for module in (f"emberline.{name}" for name in SHOWN_WHOLE.split()):
        classes = inspect.getmembers(import_module(module), inspect.isclass)
        yield from ((module, name) for name, kind in classes if kind.__module__ == module and name[0] != "_")


def _is_ours(value):
    return str(getattr(value, "__module__", "")).startswith("emberline")


def _lines(path, value, described):
    yield path + (parameters(value) if _is_ours(value) else "")
    if inspect.isclass(value) and _is_ours(value) and value not in described:
        described.add(value)
        for name in sorted({name for kind in value.__mro__ if _is_ours(kind) for name in vars(kind) if name[0] != "_"}):
            yield from _lines(f"{path}.{name}", getattr(value, name), described)


if __name__ == "__main__":
    described = set()
    for module, name in _names():
        print(*_lines(f"{module}:{name}", getattr(import_module(module), name), described), sep="\n")
