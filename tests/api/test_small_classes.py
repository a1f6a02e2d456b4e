import io
import math
import pickle
import statistics

import numpy as np
import pytest

from emberline import errors, serializers
from emberline.api.conf import SparkConf, launch_defaults
from emberline.api.helpers import VersionUtils, fail_on_stopiteration, keyword_only
from emberline.api.values.row import Row
from emberline.rddsampler import RDDRangeSampler, RDDSampler
from emberline.resource import ExecutorResourceRequests, ResourceProfileBuilder, TaskResourceRequests
from emberline.statcounter import StatCounter
from emberline.storagelevel import StorageLevel


def test_conf_starts_from_the_launch_defaults(monkeypatch):
    monkeypatch.setitem(launch_defaults, "spark.master", "local[3]")
    conf = SparkConf().setIfMissing("spark.master", "local").setExecutorEnv(pairs=[("A", "1")])
    assert conf.toDebugString() == "spark.executorEnv.A=1\nspark.master=local[3]"
    assert SparkConf(loadDefaults=False).get("spark.master", "unset") == "unset"
    with pytest.raises(RuntimeError, match="KEY_VALUE_PAIR_REQUIRED"):
        conf.setExecutorEnv()


@pytest.mark.parametrize("name", [name for name in errors.__all__ if name.startswith("PySpark")])
def test_errors_keep_their_condition_through_pickling(name):
    error = pickle.loads(pickle.dumps(getattr(errors, name)("Bad.", errorClass="X", messageParameters={"a": "b"})))
    assert (str(error), error.getCondition(), error.getMessageParameters()) == ("[X] Bad.", "X", {"a": "b"})


def test_storage_levels_print_as_pysparks_and_survive_the_engines_form():
    assert str(StorageLevel.MEMORY_AND_DISK_2) == "Disk Memory Serialized 2x Replicated"
    assert StorageLevel.NONE._level() is None
    for level in (StorageLevel.NONE, StorageLevel.OFF_HEAP, StorageLevel.DISK_ONLY_3):
        assert StorageLevel._of(level._level()) == level != StorageLevel.MEMORY_ONLY


@pytest.mark.parametrize("cut", [0, 2, 25, 48, 50])
def test_merged_statistics_survive_a_large_offset(cut):
    values = [1e9 + (n * n) % 17 for n in range(50)]
    stats = StatCounter(values[:cut]).mergeStats(StatCounter(values[cut:]))
    assert (stats.count(), stats.min(), stats.max()) == (50, min(values), max(values))
    assert stats.mean() == pytest.approx(statistics.mean(values), abs=1e-5)
    assert stats.sampleStdev() == pytest.approx(statistics.stdev(values))


def test_a_counter_takes_arrays_nan_and_itself():
    stats = StatCounter([np.array([1.0, 8.0]), np.array([3.0, 2.0])])
    stats.mergeStats(stats)
    assert [x.tolist() for x in (stats.min(), stats.max(), stats.stdev())] == [[1, 2], [3, 8], [1, 3]]
    assert math.isnan(StatCounter([1, math.nan, 3]).max())
    assert math.isnan(StatCounter().variance())


def test_range_samplers_with_one_seed_divide_the_records():
    low, high = (list(RDDRangeSampler(*bounds, seed=3).func(1, range(200))) for bounds in [(0, 0.3), (0.3, 1)])
    assert sorted(low + high) == list(range(200))
    assert 40 < len(low) < 80


@pytest.mark.parametrize("mean", [0.5, 800])
def test_sampling_with_replacement_has_the_right_mean(mean):
    count = int(40_000 / mean)
    assert len(list(RDDSampler(True, mean, seed=1).func(0, range(count)))) == pytest.approx(40_000, rel=0.03)


def test_a_row_is_a_tuple_with_named_fields():
    row = pickle.loads(pickle.dumps(Row("name", "pets")("Ada", [Row(kind="cat")])))
    assert (row.name, row["name"], row[0], "name" in row, "Ada" in row) == ("Ada", "Ada", "Ada", True, False)
    assert repr(row) == "Row(name='Ada', pets=[Row(kind='cat')])"
    assert row.asDict(recursive=True) == {"name": "Ada", "pets": [{"kind": "cat"}]}
    assert repr(pickle.loads(pickle.dumps(Row(1, 2)))) == "<Row(1, 2)>"
    assert not hasattr(row, "age")
    with pytest.raises(ValueError, match="no field 'age'"):
        row["age"]
    with pytest.raises(RuntimeError, match="read-only"):
        row.name = "Bea"


@pytest.mark.parametrize(
    "serializer",
    [
        serializers.CPickleSerializer(),
        serializers.BatchedSerializer(serializers.MarshalSerializer(), 7),
        serializers.BatchedSerializer(serializers.PickleSerializer()),
        serializers.AutoBatchedSerializer(serializers.CompressedSerializer(serializers.PickleSerializer()), 64),
    ],
    ids=repr,
)
def test_serializers_read_what_they_wrote_and_notice_a_cut(serializer):
    records, stream = [(n, "x" * n, None) for n in range(100)], io.BytesIO()
    serializer.dump_stream(iter(records), stream)
    assert list(serializer.load_stream(io.BytesIO(stream.getvalue()))) == records
    with pytest.raises(EOFError):
        list(serializer.load_stream(io.BytesIO(stream.getvalue()[:-1])))


def test_a_serializer_can_limit_what_it_imports():
    serializer = serializers.CloudPickleSerializer(allowed_names=[("math", "sin")])
    assert serializer.loads(serializer.dumps(math.sin)) is math.sin
    with pytest.raises(pickle.UnpicklingError, match=r"math\.cos"):
        serializer.loads(serializer.dumps(math.cos))


def test_resource_profiles_hold_their_requests():
    builder = ResourceProfileBuilder().require(ExecutorResourceRequests().memory("2g"))
    profile = builder.require(TaskResourceRequests().cpus(2)).build
    builder.clearTaskResourceRequests()
    assert (profile.executorResources["memory"].amount, profile.taskResources["cpus"].amount) == (2048, 2.0)
    assert builder.build.taskResources == {}


def test_the_helpers_that_libraries_import_act_as_pysparks():
    class Estimator:
        @keyword_only
        def __init__(self, depth=1): ...

    assert Estimator(depth=2)._input_kwargs == {"depth": 2}
    with pytest.raises(TypeError):
        Estimator(2)
    assert VersionUtils.majorMinorVersion("4.3.0.dev1") == (4, 3)
    with pytest.raises(RuntimeError, match="StopIteration"):
        list(map(fail_on_stopiteration(next), [iter(())]))
