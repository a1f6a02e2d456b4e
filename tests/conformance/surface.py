"""Prints, as JSON, the public names and signatures of whichever engine `import pyspark` gives."""

import importlib
import inspect
import json

CLASSES = {
    "rdd": "RDD RDDBarrier PipelinedRDD Partitioner BoundedFloat",
    "context": "SparkContext",
    "conf": "SparkConf",
    "broadcast": "Broadcast",
    "accumulators": "Accumulator AccumulatorParam AddingAccumulatorParam",
    "taskcontext": "TaskContext BarrierTaskContext BarrierTaskInfo",
    "status": "StatusTracker SparkJobInfo SparkStageInfo SparkExecutorInfo",
    "files": "SparkFiles",
    "storagelevel": "StorageLevel",
    "statcounter": "StatCounter",
    "resultiterable": "ResultIterable",
    "util": "InheritableThread VersionUtils",
    "profiler": "Profiler BasicProfiler ProfilerCollector",
    "serializers": "CPickleSerializer MarshalSerializer BatchedSerializer AutoBatchedSerializer UTF8Deserializer",
    "errors": "PySparkException PySparkAssertionError",
    "resource": "ResourceProfileBuilder ResourceProfile ResourceInformation ExecutorResourceRequests "
    "TaskResourceRequests ExecutorResourceRequest TaskResourceRequest",
    "sql": "Row",
}


def default_of(parameter):
    value = parameter.default
    if value is parameter.empty:
        return ""
    if inspect.isfunction(value):
        return "=portable_hash" if value.__name__ == "portable_hash" else "=<function>"
    return f"={value.__name__ if inspect.isclass(value) else repr(value)}"


def signature_of(member):
    if not callable(member):
        return "attribute"
    try:
        parameters = inspect.signature(member).parameters.values()
    except ValueError:
        return "built in"
    marks = {"VAR_POSITIONAL": "*", "VAR_KEYWORD": "**", "KEYWORD_ONLY": "keyword ", "POSITIONAL_ONLY": "positional "}
    return ", ".join(marks.get(each.kind.name, "") + each.name + default_of(each) for each in parameters)


def surface():
    for path in ["pyspark", *(f"pyspark.{name}" for name in CLASSES if name != "sql")]:
        yield from ((f"{path}.{name}", "exported") for name in getattr(importlib.import_module(path), "__all__", ()))
    for module, names in CLASSES.items():
        for name in names.split():
            kind = getattr(importlib.import_module(f"pyspark.{module}"), name)
            yield name, signature_of(kind)
            inherited = {
                member for base in kind.__mro__[1:] if base.__name__ in ("RDD", "Thread") for member in dir(base)
            }
            fields = vars(kind()) if module == "resource" and name.endswith(("Requests", "Builder", "Profile")) else {}
            for member in {*dir(kind), *fields} - inherited:
                if not member.startswith("_"):
                    yield f"{name}.{member}", signature_of(getattr(kind, member, None))


if __name__ == "__main__":
    print(json.dumps(dict(surface())))
