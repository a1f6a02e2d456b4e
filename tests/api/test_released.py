"""Programs written against the last release keep working, and what they stored still opens."""

import enum
import inspect
import math
import pickle
import pkgutil
import re
import shutil
import sys
from collections.abc import Mapping

import pytest

from tests.api.released import stored, surface

RELEASED = [re.match(r"([^(]+)(.*)", line).groups() for line in (stored.HERE / "surface.txt").read_text().splitlines()]
MODULES = sorted({path.partition(":")[0] for path, _ in RELEASED})
Parameter = inspect.Parameter


def parsed(parameters):
    return list(inspect.signature(eval(f"lambda {parameters[1:-1]}: None", vars(math).copy())).parameters.values())


def takes_every_call(old, new):
    """Parameters keep their names, places and defaults. New ones are optional."""
    left = {each.name: each for each in new}
    for place, before in enumerate(old):
        if before.kind is Parameter.KEYWORD_ONLY:
            now = left.get(before.name)
        elif before.kind is Parameter.VAR_KEYWORD:
            now = new[-1] if new else None
        else:
            now = new[place] if place < len(new) else None
        named = before.kind in (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY)
        variadic = before.kind in (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)
        if now is None or now.kind not in (before.kind, before.kind if variadic else Parameter.POSITIONAL_OR_KEYWORD):
            return False
        if (named and now.name != before.name) or before.default not in (Parameter.empty, now.default):
            return False
        left.pop(now.name)
    optional = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)
    return all(each.default is not Parameter.empty or each.kind in optional for each in left.values())


@pytest.mark.parametrize(
    ("new", "fits"),
    [
        ("(a, b=1, c=2)", True),
        ("(a=0, b=1)", True),
        ("(a, b=2)", False),
        ("(a, c=1)", False),
        ("(a, *, b=1)", False),
        ("(a, b=1, *, c)", False),
        ("(a)", False),
    ],
)
def test_a_signature_may_only_gain_what_is_optional(new, fits):
    assert takes_every_call(parsed("(a, b=1)"), parsed(new)) is fits


@pytest.mark.parametrize("module", MODULES)
def test_released_names_are_there_and_take_the_same_calls(module):
    broken = []
    for path, old in (line for line in RELEASED if line[0].startswith(module + ":")):
        try:
            new = surface.parameters(value := pkgutil.resolve_name(path))
        except (AttributeError, ImportError):
            broken.append(f"{path} is gone")
            continue
        if isinstance(value, enum.EnumType) and sys.version_info >= (3, 12):
            continue  # Its signature is Python's own, and the list was made on 3.11.
        if old and not (new and takes_every_call(parsed(old), parsed(new))):
            broken.append(f"{path}{old} is now {new}")
    assert not broken, "\n".join(broken)


def test_the_scheduler_has_the_name_that_the_manual_gave_it():
    assert pkgutil.resolve_name("emberline.scheduler:Scheduler") is pkgutil.resolve_name(
        "emberline.scheduler.core:Scheduler"
    )


def test_the_manual_declares_every_released_module(pytestconfig):
    manual = (pytestconfig.rootpath / "docs/api.md").read_text()
    assert [name for name in MODULES if f"`{name.removeprefix('emberline.')}`" not in manual] == []


def contents(value):
    """All that a value holds, for the classes that compare by identity."""
    if inspect.isroutine(value):
        return value
    if isinstance(value, Mapping):
        return {key: contents(item) for key, item in value.items()}
    own = repr(value) if type(value).__repr__ is not object.__repr__ else None
    return type(value), own, contents(getattr(value, "__dict__", {}))


def from_checkpoint(ctx, name, scratch):
    """The stored files take the place of a checkpoint that was just written."""
    ctx.setCheckpointDir(scratch)
    rdd = ctx.parallelize([0], 1)
    rdd.checkpoint()
    rdd.count()
    folder = rdd.getCheckpointFile().removeprefix("file:")
    shutil.rmtree(folder)
    shutil.copytree(stored.HERE / name, folder)
    return rdd


@pytest.mark.parametrize("name", ["pickle_file", "sequence_file", "checkpoint", "checkpoint_of_pickle_file"])
def test_stored_values_come_back_whole(ctx, tmp_path, name):
    if name == "pickle_file":
        rdd = ctx.pickleFile(stored.HERE / name)
    elif name == "sequence_file":
        rdd = ctx.sequenceFile(stored.HERE / name).values().map(lambda data: pickle.loads(data))
    else:
        rdd = from_checkpoint(ctx, name, tmp_path)
    assert list(map(contents, rdd.collect())) == list(map(contents, stored.values(ctx)))
