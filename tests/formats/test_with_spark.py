"""Files pass both ways between Emberline and real PySpark, and are partitioned alike. One JVM serves every test."""

import pickle
import subprocess

import pytest

from emberline.sql import Row
from tests.formats import both_ways

pytestmark = [pytest.mark.spark, pytest.mark.timeout(900)]


@pytest.fixture(scope="module")
def root(ctx, tmp_path_factory, spark_python, spark_env):
    root = tmp_path_factory.mktemp("both-ways")
    both_ways.make_inputs(root / "inputs")
    both_ways.write_outputs(ctx, root / "emberline", Row)
    subprocess.run([spark_python, both_ways.__file__, root], env=spark_env, cwd=root, check=True)
    return root


@pytest.fixture(scope="module")
def spark_saw(root):
    return pickle.loads((root / "seen.pickle").read_bytes())


def differing(ours, theirs):
    assert ours.keys() == theirs.keys()
    return [name for name in ours if repr(ours[name]) != repr(theirs[name])]


def flat(partitions):
    return [record for partition in partitions for record in partition]


def test_inputs_are_partitioned_alike(ctx, root, spark_saw):
    assert differing(both_ways.read_inputs(ctx, root / "inputs"), spark_saw["inputs"]) == []


def test_both_engines_read_our_outputs_alike(ctx, root, spark_saw):
    ours = both_ways.read_outputs(ctx, root / "emberline")
    assert ours == spark_saw["outputs"]
    assert sum(map(bool, ours["sequence-plain"])) == 3
    assert sum(map(bool, ours["sequence-Gzip"])) == 2


def test_we_read_from_sparks_outputs_what_it_read_from_ours(ctx, root, spark_saw):
    ours = {name: flat(parts) for name, parts in both_ways.read_outputs(ctx, root / "spark").items()}
    assert ours == {name: flat(parts) for name, parts in spark_saw["outputs"].items()}
    assert ours["text-Lz4"] == both_ways.LINES
    assert ours["sequence-record"] == ours["pickle-pairs"] == both_ways.PAIRS
    assert dict(ctx.sequenceFile(root / "numbers").collect()) == both_ways.NUMBER_CLASSES


def test_outputs_have_the_same_names_and_plain_ones_the_same_bytes(root):
    def summary(folder):
        paths = folder.glob("*/[!.]*")
        return {path.relative_to(folder): path.parent.name.startswith("plain") and path.read_bytes() for path in paths}

    assert summary(root / "emberline") == summary(root / "spark")
    ours, sparks = (root / engine / "sequence-plain" / "part-00000" for engine in ("emberline", "spark"))
    assert ours.stat().st_size == sparks.stat().st_size  # sync marks are random, but fall in the same places
