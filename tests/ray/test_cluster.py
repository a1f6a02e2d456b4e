"""Emberline on three real Ray nodes of one CPU each, which share no scratch space.

A function that is given to `driver` runs on the head node, assertions and all.
"""

import os
import signal
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor
from operator import add
from pathlib import Path

import pytest

from emberline.errors import EmberlineError, JobFailedError
from emberline.events.types import ExecutorRemoved, TaskEnd, TaskStart
from emberline.events.values import Locality, Success
from tests.ray.driver import ALL_EXECUTORS, RemoteDriver
from tests.ray.network import ADDRESS, HEAD, Network
from tests.rpc.certificates import self_signed
from tests.waiting import wait_until

pytestmark = pytest.mark.ray

DYNAMIC = {
    "spark.dynamicAllocation.enabled": "true",
    "spark.dynamicAllocation.schedulerBacklogTimeout": "100ms",
    "spark.dynamicAllocation.executorIdleTimeout": "1s",
}


@pytest.fixture(scope="module")
def lasting_network():
    with Network() as network:
        network.add_node().start_ray(1, rack="r1", dashboard=True, gpus=2)
        yield network


@pytest.fixture
def network(lasting_network):
    while len(lasting_network.usable) < 3:
        lasting_network.add_node().start_ray(1, rack="r2")
    return lasting_network


@pytest.fixture
def driver(network):
    driver = RemoteDriver(network.nodes[0])
    yield driver
    driver.close()
    wait_until(lambda: not any(node.scratch_files() for node in network.usable))


def addresses(network):
    return sorted(node.ip for node in network.usable)


def live_actors(ray):
    return [actor for actor in ray._private.state.actors().values() if actor["State"] != "DEAD"]


def free(ray, resource, hosts):
    """Summed over these hosts only, since Ray goes on counting a killed node for a minute or more."""
    per_node = ray._private.state.available_resources_per_node()
    ids = [node["NodeID"] for node in ray.nodes() if node["NodeManagerAddress"] in hosts]
    return sum(per_node.get(node_id, {}).get(resource, 0) for node_id in ids)


def workloads(sc):
    lines = sc.parallelize([f"a b{n % 7} c{n % 101}" for n in range(5000)], 6)
    counts = lines.flatMap(str.split).map(lambda word: (word, 1)).reduceByKey(add, 5)
    joined = sc.range(3000, numSlices=4).keyBy(lambda n: n % 500).join(sc.range(400, numSlices=3).keyBy(abs), 6)
    links = sc.parallelize([(n % 60, n * n % 59) for n in range(600)], 6).distinct().groupByKey(6).cache()
    ranks = links.mapValues(lambda _: 1.0)
    for _ in range(4):
        shares = links.join(ranks, 6).values().flatMap(lambda pair: [(to, pair[1] / len(pair[0])) for to in pair[0]])
        ranks = shares.reduceByKey(add, 6).mapValues(lambda rank: 0.15 + 0.85 * rank)
    table = sc.broadcast(bytes(range(256)) * 40_000)
    large = sc.parallelize(range(6), 6).map(lambda n: table.value[n : n + 2_000_000])
    return counts.collect(), joined.collect(), ranks.collect(), large.collect()


def gated_shuffle(sc, gate):
    """A job whose reducers each create `gate`.<index>, and then wait for `gate` itself before they read."""

    def wait(index, pairs):
        Path(f"{gate}.{index}").touch()
        wait_until(gate.exists, 200)
        return pairs

    pairs = sc.range(60_000, numSlices=9).map(lambda n: (n % 1000, n)).cache()
    return pairs.partitionBy(9).mapPartitionsWithIndex(wait).reduceByKey(add, 4).collectAsMap()


GATED_ANSWER = {key: sum(range(key, 60_000, 1000)) for key in range(1000)}


def reach_the_gate(driver, gate):
    driver.begin(lambda app: gated_shuffle(app.sc, gate))
    wait_until(lambda: len(list(gate.parent.glob(f"{gate.name}.*"))) == 3)


def test_gpus_come_from_rays_accounting(network, driver):
    """The head is said to have two. Ray counts them without looking for devices."""

    def given(_):
        from emberline import TaskContext

        return TaskContext.get().resources()["gpu"].addresses, os.environ.get("CUDA_VISIBLE_DEVICES")

    def run(app):
        with app.joined() as ray:
            with pytest.raises(EmberlineError, match="No Ray node has 1 CPU and 3 GPU"):
                app.start({"spark.task.resource.gpu.amount": "3"})
            app.start({"spark.executor.resource.gpu.amount": "1", "spark.task.resource.gpu.amount": "1"})
            assert app.hosts() == [HEAD]
            assert app.sc.range(1, numSlices=1).map(given).collect() in ([(["0"], None)], [(["1"], None)])
            wait_until(lambda: free(ray, "GPU", [HEAD]) == 1)
            app.stop()
            wait_until(lambda: free(ray, "GPU", [HEAD]) == 2)

    driver(run)


def test_jobs_give_the_local_answers_over_tls_and_leave_nothing(network, driver):
    tls, hosts = self_signed(network.shared, "cluster"), addresses(network)
    settings = {
        "spark.ssl.rpc.enabled": "true",
        "spark.ssl.rpc.certChain": tls.certificate,
        "spark.ssl.rpc.privateKey": tls.private_key,
        "spark.emberline.compile": "always",
    }

    def run(app):
        app.start(master="local[2]")
        expected = workloads(app.sc)
        with app.joined() as ray:
            app.start(settings)
            assert {node.host: node.rack for node in app.executors()} == dict.fromkeys(hosts, "r2") | {HEAD: "r1"}
            assert (app.sc.defaultParallelism, len(live_actors(ray))) == (3, 3)
            assert workloads(app.sc) == expected
            assert sorted({start.task.host for start in app.seen(TaskStart)}) == hosts
            assert sum(end.metrics.shuffle_remote_bytes for end in app.seen(TaskEnd))
            compiling = {end.task.host for end in app.seen(TaskEnd) for run in end.metrics.executions if run.compiled}
            assert sorted(compiling) == hosts
            app.stop()
            wait_until(lambda: not live_actors(ray))
            assert free(ray, "CPU", hosts) == 3

    driver(run)


def test_cached_reads_are_process_local_and_the_drivers_own_files_are_handled(network, driver):
    private = network.private

    def run(app):
        app.start({"spark.locality.wait": "60s"}, f"ray[{ADDRESS}]")
        sc = app.sc
        cached = sc.range(9000, numSlices=9).map(str).cache()
        cached.count()
        app.events.clear()
        assert cached.map(int).sum() == sum(range(9000))
        assert [start.task.locality for start in app.seen(TaskStart)] == [Locality.PROCESS_LOCAL] * 9

        (private / "shapes").mkdir()
        (private / "shapes/__init__.py").write_text("from shapes.square import area")
        (private / "shapes/square.py").write_text("def area(side): return side * side")
        (private / "late.py").write_text("OFFSET = 100")
        (private / "notes.txt").write_text("line\n" * 1000)
        sys.path.append(str(private))
        sc.addFile(str(private / "notes.txt"))
        from shapes import area

        def use_them(side):
            import late

            from emberline import SparkFiles

            return area(side) + late.OFFSET + os.path.getsize(SparkFiles.get("notes.txt"))

        assert sc.parallelize(range(3), 3).map(use_them).collect() == [5100, 5101, 5104]
        with pytest.raises(JobFailedError, match="only the driver's host can see it"):
            sc.textFile(str(private / "notes.txt"), 9).count()

    driver(run)


def test_a_killed_node_is_recomputed_and_a_new_one_is_used(network, driver):
    gate = network.shared / "killed"
    driver(lambda app: app.start())
    reach_the_gate(driver, gate)
    victim = network.usable[-1]
    victim.kill()
    gate.touch()
    assert driver.result() == GATED_ANSWER
    assert driver(lambda app: [event.host for event in app.seen(ExecutorRemoved)]) == [victim.ip]

    newcomer = network.add_node().start_ray(1, rack="r2").ip
    driver(lambda app: wait_until(lambda: newcomer in app.hosts()))
    driver(lambda app: app.sc.range(3, numSlices=3).count())
    assert newcomer in driver(lambda app: {start.task.host for start in app.seen(TaskStart)})


def test_a_partitioned_node_is_fenced_and_comes_back_as_a_stranger(network, driver):
    gate, victim = network.shared / "partitioned", network.usable[-1]
    ip = victim.ip
    driver(lambda app: app.start({"spark.network.timeout": "5s", "spark.executor.heartbeatInterval": "500ms"}))
    before = driver(lambda app: [node.executor_id for node in app.executors() if node.host == ip])
    reach_the_gate(driver, gate)
    victim.cut_off()
    try:
        gate.touch()
        assert driver.result() == GATED_ANSWER
        assert ip not in driver(lambda app: app.hosts())
    finally:
        victim.reconnect()
    after = driver(lambda app: wait_until(lambda: [n.executor_id for n in app.executors() if n.host == ip], 120))
    assert after != before
    assert driver(lambda app: gated_shuffle(app.sc, gate)) == GATED_ANSWER


def test_a_draining_node_hands_over_its_blocks_and_map_outputs(network, driver):
    leaving = network.usable[-1]
    ip = leaving.ip

    def fill(app):
        import ray

        app.start()
        app.cached = app.sc.range(9000, numSlices=9).keyBy(lambda n: n % 10).cache()
        app.sums = app.cached.reduceByKey(add, 3)
        app.expected = app.sums.collect()
        assert any(start.task.is_map and start.task.host == ip for start in app.seen(TaskStart))
        return next(node["NodeID"] for node in ray.nodes() if node["NodeManagerAddress"] == ip)

    def read_again(app):
        (removed,) = wait_until(lambda: app.seen(ExecutorRemoved))
        assert (removed.host, removed.reason) == (ip, "it was decommissioned")
        app.events.clear()
        assert (app.sums.collect(), app.cached.count()) == (app.expected, 9000)
        ends = app.seen(TaskEnd)
        assert [(end.reason, end.task.is_map) for end in ends] == [(Success(), False)] * 12
        assert "computed" not in {read.source for end in ends for read in end.metrics.block_reads}

    leaving.drain(driver(fill))
    driver(read_again)
    leaving.kill()


def test_backlog_asks_ray_for_more_and_idle_hosts_go_unless_they_hold_data(network, driver):
    gate = network.shared / "backlog"

    def unmet_demand(ray):
        from ray.autoscaler.v2.sdk import get_cluster_status

        demands = get_cluster_status(ADDRESS).resource_demands.ray_task_actor_demand
        return sum(bundle.count for demand in demands for bundle in demand.bundles_by_count)

    def run(app):
        with app.joined() as ray:
            app.start(DYNAMIC | {"spark.dynamicAllocation.maxExecutors": "5"})
            assert not live_actors(ray)
            with ThreadPoolExecutor() as pool:
                job = pool.submit(app.sc.range(8, numSlices=8).map(lambda _: wait_until(gate.exists, 200)).count)
                try:
                    wait_until(lambda: len(app.hosts()) == 3 and unmet_demand(ray) == 2)
                finally:
                    gate.touch()
                assert job.result() == 8
            cached = app.sc.range(10, numSlices=1).cache()
            cached.count()
            holder = app.seen(TaskStart)[-1].task.host
            wait_until(lambda: app.hosts() == [holder] and len(live_actors(ray)) == 1 and not unmet_demand(ray))
            cached.unpersist()
            wait_until(lambda: not live_actors(ray))

    driver(run)


def test_limits_are_honoured_and_faults_of_the_set_up_are_named(network, driver):
    hosts, other_python = addresses(network), network.shared / "python2"
    other_python.write_text("#!/bin/sh\necho 2.7\n")
    other_python.chmod(0o755)
    faults = {
        r"cannot reach the driver at 127\.0\.0\.9:\d+.*spark\.driver\.host": {"spark.driver.host": "127.0.0.9"},
        r"is Python 2\.7 there, and the driver runs Python 3": {"spark.pyspark.python": str(other_python)},
        r"lower spark\.executor\.memory": {"spark.executor.memory": "1t", "spark.emberline.startTimeout": "6s"},
    }

    def run(app):
        with app.joined() as ray:
            app.start({"spark.executor.instances": "3", "spark.cores.max": "2", "spark.executor.memory": "256m"})
            assert len(app.hosts()) == 2
            wait_until(lambda: free(ray, "memory", hosts) == 3 * 2**31 - 2 * 2**28)
            app.stop()
            head = {"ray.io/node-id": ray.get_runtime_context().get_node_id()}
            occupier = ray.util.placement_group([{"CPU": 1}], bundle_label_selector=[head])  # it could reach 127.0.0.9
            wait_until(lambda: free(ray, "CPU", hosts) == 2)
            for message, settings in faults.items():
                with pytest.raises(EmberlineError, match=message):
                    app.start(settings)
            ray.util.remove_placement_group(occupier)
            wait_until(lambda: not live_actors(ray))

    driver(run)


def test_a_killed_driver_leaves_no_actor_and_no_files(network, driver):
    script = """
        import os
        from emberline import SparkContext
        sc = SparkContext("ray")
        sc.range(100, numSlices=6).keyBy(abs).groupByKey().count()
        os.kill(os.getpid(), 9)
    """
    process = network.nodes[0].start(sys.executable, "-c", textwrap.dedent(script), env={"RAY_ADDRESS": ADDRESS})
    assert process.wait() == -signal.SIGKILL

    def run(app):
        with app.joined() as ray:
            wait_until(lambda: not live_actors(ray))

    driver(run)


@pytest.mark.parametrize("runner", ["ray job submit", "uv run"])
def test_a_program_with_a_module_beside_it_runs_under(network, runner):
    head, project = network.nodes[0], network.shared / runner.replace(" ", "-")
    project.mkdir()
    (project / "helper.py").write_text("def double(n): return 2 * n")
    (project / "main.py").write_text(
        "import helper\nfrom emberline import SparkConf, SparkContext\n"
        f"sc = SparkContext('ray', conf=SparkConf().setAll({list(ALL_EXECUTORS.items())}))\n"
        "print('answer', sc.range(10).map(helper.double).sum(), sc.defaultParallelism)\n"
    )
    if runner == "uv run":
        head.run("cp", "-r", project, network.private)
        uv = "env", "-u", "RAY_ENABLE_UV_RUN_RUNTIME_ENV", "uv", "run", "--no-project", f"--python={sys.executable}"
        output = head.run(*uv, "main.py", cwd=network.private / project.name, env={"RAY_ADDRESS": ADDRESS})
    else:
        output = head.ray(
            "job", "submit", "--address=http://127.0.0.1:8265", f"--working-dir={project}", "--", "python", "main.py"
        )
    assert "answer 90 3" in output
    assert "Traceback" not in output


def test_with_no_cluster_to_join_a_local_ray_is_started(lasting_network):
    script = "from emberline import SparkContext\nprint('answer', SparkContext('ray').range(10).sum())"
    lone = lasting_network.add_node()
    try:
        assert "answer 45" in lone.run(sys.executable, "-c", script)
        assert lone.scratch_files() == []
    finally:
        lone.kill()
