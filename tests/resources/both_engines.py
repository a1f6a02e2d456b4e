"""What tasks are given, under either engine. Run as a script, it is real PySpark's turn."""

import importlib
import json
import sys
from pathlib import Path


def discovery_script(folder, printed='{"name": "gpu", "addresses": ["0", "1", "2"]}'):
    script = Path(folder) / "find-gpus.sh"
    script.write_text(f"#!/bin/sh\necho '{printed}'\n")
    script.chmod(0o755)
    return str(script)


def observe(package, folder):
    engine, resource = importlib.import_module(package), importlib.import_module(package + ".resource")
    script = discovery_script(folder)

    def given(_):
        import os

        task = importlib.import_module(package).TaskContext.get()
        addresses = {name: [each.name, each.addresses] for name, each in task.resources().items()}
        return [task.cpus(), repr(task.cpuAmount()), addresses, os.environ["OMP_NUM_THREADS"]]

    def together(records):
        importlib.import_module(package).BarrierTaskContext.get().barrier()
        return map(given, records)

    def profile(**amounts):
        requests = resource.TaskResourceRequests()
        for name, amount in amounts.items():
            requests.cpus(amount) if name == "cpus" else requests.resource(name, amount)
        return resource.ResourceProfileBuilder().require(requests).build

    def start(master, settings):
        settings = {"ui.enabled": "false", "ui.showConsoleProgress": "false", "executor.memory": "512m"} | settings
        conf = engine.SparkConf(loadDefaults=False).setAll([(f"spark.{key}", settings[key]) for key in settings])
        return engine.SparkContext(master, "resources", conf=conf)

    def slots(sc):
        scala = sc._jsc.sc()
        return scala.maxNumConcurrentTasks(scala.resourceProfileManager().resourceProfileFromId(0))

    def refused(action):
        try:
            action()
        except Exception:
            return True
        return False

    seen = {}
    for cpus in ("1.5", "0.5"):
        with start("local[3]" if cpus == "1.5" else "local[1]", {"task.cpus": cpus}) as sc:
            tasks = sc.range(2, numSlices=2).barrier().mapPartitions(together).collect()
            seen[f"{cpus} CPUs"] = [tasks, slots(sc), sc.defaultParallelism]
    gpus = {
        "task.cpus": "1",
        "executor.cores": "4",
        "task.resource.gpu.amount": "0.5",
        "executor.resource.gpu.amount": "2",
        "worker.resource.gpu.amount": "3",
        "worker.resource.gpu.discoveryScript": script,
        "driver.resource.gpu.amount": "1",
        "driver.resource.gpu.discoveryScript": script,
    }
    with start("local-cluster[1,4,512]", gpus) as sc:

        def one():
            return sc.range(1, numSlices=1)

        seen["alone"] = one().map(given).collect()
        shares = sc.range(4, numSlices=4).barrier().mapPartitions(together).collect()
        seen["shared"] = [sorted(shares, key=repr), slots(sc)]
        seen["driver"] = {name: [each.name, each.addresses] for name, each in sc.resources.items()}
        seen["profile"] = one().withResources(profile(cpus=3, gpu=2)).map(given).collect()
        seen["only CPUs"] = one().map(given).withResources(profile(cpus=2)).map(list).collect()
        seen["only a GPU"] = one().withResources(profile(gpu=1)).map(given).collect()
        before = one().map(given).withResources(profile(cpus=2)).keyBy(len)
        seen["shuffled"] = before.groupByKey(1).values().map(lambda group: [*group, given(0)]).collect()
        seen["refused"] = [
            refused(lambda: one().withResources(profile(cpus=2)).map(abs).withResources(profile(cpus=3)).collect()),
            refused(lambda: one().withResources(profile(cpus=5)).collect()),
            refused(lambda: one().withResources(profile(fpga=1)).collect()),
            refused(lambda: one().withResources(profile(gpu=1.5)).collect()),
        ]
    return seen


if __name__ == "__main__":
    Path(sys.argv[1], "seen.json").write_text(json.dumps(observe("pyspark", sys.argv[1])))
