"""A value of each class that a program could have stored.

With commit 4b1a944 on the path, `python stored.py` wrote the folders beside this file. They must never be rewritten.
"""

import pickle
import shutil
import tempfile
from pathlib import Path

import emberline
from emberline import errors, profiler, rddsampler, resource, serializers
from emberline.accumulators import AddingAccumulatorParam
from emberline.rdd import BoundedFloat, Partitioner, portable_hash
from emberline.resultiterable import ResultIterable
from emberline.statcounter import StatCounter

HERE = Path(__file__).parent


def values(sc):
    sc.addJobTag("nightly")
    tags = sc.getJobTags()
    sc.clearJobTags()
    return [
        emberline.Row(name="Ada", age=36),
        emberline.Row("name", "age"),
        StatCounter([1, 2, 4]),
        ResultIterable([1, "two"]),
        ResultIterable([]),
        BoundedFloat(1.5, 0.95, 1.0, 2.0),
        emberline.StorageLevel.MEMORY_AND_DISK_2,
        Partitioner(3, portable_hash),
        emberline.SparkConf(loadDefaults=False).setAppName("stored"),
        emberline.SparkJobInfo(1, [2], "SUCCEEDED"),
        emberline.SparkStageInfo(1, 0, "count", 2, 0, 2, 0),
        emberline.BarrierTaskInfo("host-1"),
        AddingAccumulatorParam(0),
        profiler.PStatsParam(),
        rddsampler.RDDSampler(False, 0.5, 7),
        resource.ResourceInformation("gpu", ["0"]),
        resource.TaskResourceRequests().cpus(2),
        serializers.BatchedSerializer(serializers.MarshalSerializer(), 5),
        errors.PySparkValueError("Bad.", errorClass="X", messageParameters={"a": "b"}),
        errors.JobFailedError("Lost."),
        errors.IllegalArgumentException("Odd."),
        sc._jvm.org.apache.log4j.Level.WARN,
        tags,
        emberline.util.fail_on_stopiteration,
    ]


def write(sc, scratch):
    records = sc.parallelize(values(sc), 1)
    records.saveAsPickleFile(HERE / "pickle_file")
    records.zipWithIndex().map(lambda pair: (pair[1], pickle.dumps(pair[0]))).saveAsSequenceFile(HERE / "sequence_file")
    sc.setCheckpointDir(scratch)
    for name, rdd in (("checkpoint", records), ("checkpoint_of_pickle_file", sc.pickleFile(HERE / "pickle_file", 1))):
        rdd.checkpoint()
        rdd.count()
        shutil.copytree(rdd.getCheckpointFile().removeprefix("file:"), HERE / name)


if __name__ == "__main__":
    with emberline.SparkContext("local[1]") as context, tempfile.TemporaryDirectory() as folder:
        write(context, folder)
