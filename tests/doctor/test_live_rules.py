"""Each rule has a job that triggers it, and a twin that follows the rule's advice and does not.

The jobs run on the real engine. Their tasks only declare how long their work takes, and the log is retimed to match.
"""

import contextlib
import os
import signal
import threading
from operator import add

import pytest

from emberline import StorageLevel, TaskContext
from emberline.errors import JobFailedError
from emberline.insight.doctor import diagnose
from tests.doctor.retiming import in_pairs, run_retimed, spend
from tests.waiting import wait_until

pytestmark = pytest.mark.slow

LONG_WAIT = {"spark.locality.wait": "1000s"}
SMALL_MEMORY = {"spark.executor.memory": "32m"}


def work(seconds):
    def step(records):
        spend(seconds)
        return records

    return step


def fill_cache(sc, folder, *, on_one_executor):
    """Eight cached partitions. Occupying one executor meanwhile sends them all to the other."""
    data = sc.parallelize(range(800), 8)
    if not on_one_executor:
        data = data.mapPartitions(work(0.1)).mapPartitions(in_pairs).cache()
        data.count()
        return data
    data.cache()
    busy, done = folder / "busy", folder / "done"
    occupier = threading.Thread(
        target=sc.parallelize([0], 1).foreach, args=[lambda _: (busy.touch(), wait_until(done.exists))]
    )
    occupier.start()
    wait_until(busy.exists)
    data.count()
    done.touch()
    occupier.join()
    return data


def read_cache(sc, folder, is_sick):
    read = fill_cache(sc, folder, on_one_executor=is_sick).mapPartitions(work(0.3))
    tasks_stay = is_sick and sc.getConf().get("spark.locality.wait") == LONG_WAIT["spark.locality.wait"]
    (read if tasks_stay else read.mapPartitions(in_pairs)).count()


def read_cache_on_one_executor(sc, folder, is_sick):
    read_cache(sc, folder, True)


def name_hosts(sc, folder, is_sick):
    sc.makeRDD([(n, ["storage-7.invalid" if is_sick else "localhost"]) for n in range(4)]).count()


def overfill_cache(sc, folder, is_sick):
    level = StorageLevel.MEMORY_ONLY if is_sick else StorageLevel.MEMORY_AND_DISK
    blobs = (
        sc.parallelize(range(4), 4).mapPartitions(work(0.5)).flatMap(lambda _: (os.urandom(2**16) for _ in range(250)))
    )
    blobs.persist(level)
    blobs.count()
    blobs.count()


def reuse(sc, folder, is_sick):
    parsed = sc.parallelize(range(100), 2).mapPartitions(work(0.7))
    if not is_sick:
        parsed.cache()
    parsed.count()
    parsed.map(abs).sum()


def collect_blobs(sc, folder, is_sick):
    blobs = sc.parallelize(range(4), 4).map(lambda _: os.urandom(5_000_000))
    (blobs if is_sick else blobs.map(len)).collect()


def kill_executor_once(sc, folder, is_sick):
    def step(pair):
        if is_sick and pair[0] == 0 and not (folder / "killed").exists():
            (folder / "killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)

    sc.parallelize(range(100), 4).map(lambda n: (n % 4, n)).reduceByKey(add).foreach(step)


def group_by_key(sc, folder, is_sick):
    pairs = sc.parallelize(range(20_000), 4).map(lambda n: (0 if is_sick and n % 10 < 8 else n % 8, str(n)))
    pairs.groupByKey(8).foreach(lambda group: spend(len(group[1]) / 10_000))


def slow_down_one_executor(sc, folder, is_sick):
    slow_pid = sc.parallelize(range(2), 2).mapPartitions(in_pairs).map(lambda _: os.getpid()).collect()[0]
    numbers = sc.parallelize(range(20), 20).mapPartitions(in_pairs)
    numbers.foreach(lambda _: spend(0.6 if is_sick and os.getpid() == slow_pid else 0.1))


def slice_finely(sc, folder, is_sick):
    sc.parallelize(range(6000), 3000 if is_sick else 8).sum()


def group_many_keys(sc, folder, is_sick):
    pairs = sc.range(0, 60_000 if is_sick else 2_000, numSlices=2).map(lambda n: (n, os.urandom(1000)))
    pairs.groupByKey(2).count()


def divide(sc, folder, is_sick):
    with contextlib.suppress(JobFailedError):
        sc.parallelize(range(0 if is_sick else 1, 9), 2).map(lambda n: 1 / n).sum()


def use_few_partitions(sc, folder, is_sick):
    count = 1 if is_sick else 4
    sc.parallelize(range(8), count).mapPartitions(work(20 / count)).mapPartitions(
        in_pairs if count > 1 else iter
    ).count()


def call_a_service(sc, folder, is_sick):
    sc.parallelize(range(8), 8).foreach(lambda n: spend(9 if is_sick and n == 7 else 0.2))


def fail_at_first(sc, folder, is_sick):
    def step(_):
        spend(0.5)
        if is_sick and not TaskContext.get().attemptNumber():
            raise ConnectionError("try again")

    sc.parallelize(range(4), 4).foreach(step)


def read_a_file_again(sc, folder, is_sick):
    (path := folder / "lines.txt").write_text(("x" * 999 + "\n") * 1200)
    cached = sc.textFile(str(path), 2).cache()
    for _ in range(3):
        (sc.textFile(str(path), 2) if is_sick else cached).mapPartitions(work(3)).count()


CASES = {  # the program, the settings when sick, and the settings when healthy
    "poor-locality": (read_cache_on_one_executor, {"spark.locality.wait": "0s"}, {}),
    "locality-wait": (read_cache_on_one_executor, LONG_WAIT, {}),
    "cache-concentrated": (read_cache, LONG_WAIT, LONG_WAIT),
    "host-mismatch": (name_hosts, {}, {}),
    "cache-eviction": (overfill_cache, SMALL_MEMORY, {"spark.executor.memory": "256m"}),
    "uncached-reuse": (reuse, {}, {}),
    "large-results": (collect_blobs, {}, {}),
    "executor-lost": (kill_executor_once, {}, {}),
    "skew": (group_by_key, {}, {}),
    "slow-host": (slow_down_one_executor, {}, {}),
    "tiny-tasks": (slice_finely, {}, {}),
    "spill": (group_many_keys, SMALL_MEMORY, SMALL_MEMORY),
    "job-failed": (divide, {}, {}),
    "too-few-tasks": (use_few_partitions, {}, {}),
    "straggler": (call_a_service, {}, {}),
    "task-retries": (fail_at_first, {}, {}),
    "repeated-scan": (read_a_file_again, {}, {}),
}


def diagnose_run(finding_id, folder, is_sick):
    program, sick_settings, healthy_settings = CASES[finding_id]
    settings = sick_settings if is_sick else healthy_settings
    app = run_retimed(folder, lambda sc: program(sc, folder, is_sick), "local[2,4]", settings)
    return {finding.id: finding for finding in diagnose(app).findings}


@pytest.mark.parametrize("finding_id", CASES)
def test_the_sick_job_is_found_at_its_line(finding_id, tmp_path):
    findings = diagnose_run(finding_id, tmp_path, is_sick=True)
    assert finding_id in findings
    assert os.path.basename(__file__) in findings[finding_id].source


@pytest.mark.parametrize("finding_id", CASES)
def test_its_healthy_twin_is_not(finding_id, tmp_path):
    assert finding_id not in diagnose_run(finding_id, tmp_path, is_sick=False)


def test_a_loop_that_makes_new_steps_on_one_line_reuses_nothing(tmp_path):
    def program(sc):
        source = sc.parallelize(range(100), 2)
        for _ in range(3):
            source.mapPartitions(work(0.4)).count()

    assert "uncached-reuse" not in {finding.id for finding in diagnose(run_retimed(tmp_path, program)).findings}
