"""Masters, hosts, and start-ups that cannot work."""

import os
import signal
import socket
import stat
import sys

import psutil
import pytest

from emberline.cluster import machine
from emberline.cluster.agent.spec import AgentSpec
from emberline.cluster.launchers.ray.actor import AgentActor
from emberline.cluster.masters import open_launcher
from emberline.config.setting import Settings
from emberline.errors import EmberlineError, JobFailedError, SettingError
from tests.cluster.harness import context, in_background, on_every_executor
from tests.waiting import wait_until


@pytest.mark.parametrize(
    ("master", "parallelism", "failures"),
    [
        ("local", 1, 1),
        ("local[3]", 3, 1),
        ("local[*]", machine.cores(), 1),
        ("local[2, 5]", 2, 5),
        ("local-cluster[ 1, 1, 64 ]", 2, None),
        ("local-cluster[2,3,64]", 6, None),
    ],
)
def test_masters(master, parallelism, failures):
    launcher = open_launcher(Settings({"spark.master": master}))
    launcher.stop()
    assert (launcher.default_parallelism(0), launcher.max_task_failures) == (parallelism, failures)


@pytest.mark.parametrize(
    ("master", "settings", "complaint"),
    [
        ("yarn", {}, "Could not parse Master URL: 'yarn'.*local-cluster"),
        ("local[0]", {}, "1 or more"),
        ("local[2,0]", {}, "1 or more"),
        ("local-cluster[0,1,64]", {}, "1 or more"),
        ("local-cluster[1,1,64]", {"spark.executor.memory": "1g"}, "1024 MiB.*only 64"),
        ("local-cluster[2,1,64]", {"spark.emberline.racks": "r1"}, "one for each of the 2 hosts"),
        ("local", {"spark.local.dir": "/dev/null/scratch"}, "No scratch folder can be made in /dev/null/scratch"),
        ("local", {"spark.python.task.killTimeout": "soon"}, "killTimeout cannot be 'soon'"),
        ("local", {"spark.executor.heartbeatInterval": "0"}, "heartbeatInterval cannot be '0'"),
        ("local", {"spark.memory.fraction": "7"}, "spark.memory.fraction cannot be '7'"),
    ],
)
def test_bad_settings_are_refused_and_leave_no_process(master, settings, complaint):
    children = set(psutil.Process().children())
    with pytest.raises(SettingError, match=complaint):
        context(master, settings)
    assert set(psutil.Process().children()) <= children


@pytest.mark.parametrize(
    ("cgroup", "files", "cores", "memory"),
    [
        (
            "0::/a/b",
            {"a/b/cpu.max": "max 100", "a/cpu.max": "50 100", "a/b/memory.max": "max", "memory.max": "99"},
            1,
            99,
        ),
        ("4:memory:/a\n3:cpu:/", {"memory/a/memory.limit_in_bytes": "77"}, 8, 77),
        (
            "4:memory:/\n3:cpu,cpuacct:/a/b",
            {"memory/memory.limit_in_bytes": "55", "cpu/a/b/cpu.cfs_quota_us": "-1", "cpu/a/cpu.cfs_quota_us": "250"}
            | {"cpu/a/b/cpu.cfs_period_us": "10", "cpu/a/cpu.cfs_period_us": "100"},
            3,
            55,
        ),
    ],
)
def test_a_container_limits_cores_and_memory(monkeypatch, cgroup, files, cores, memory):
    texts = {"/proc/self/cgroup": cgroup} | {f"/sys/fs/cgroup/{name}": text for name, text in files.items()}
    monkeypatch.setattr(machine, "_read", lambda path: texts.get(path, ""))
    monkeypatch.setattr(os, "cpu_count", lambda: 8)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(8), raising=False)
    assert machine.memory_bytes() == memory
    assert machine.cores() == cores


@pytest.fixture
def python_that_can_break(tmp_path):
    script = tmp_path / "python"
    script.write_text(f'#!/bin/sh\n[ -e "{tmp_path}/broken" ] && exit 3\nexec "{sys.executable}" "$@"\n')
    script.chmod(0o755)
    return {"spark.pyspark.python": str(script)}


def test_an_interpreter_that_fails_is_reported(python_that_can_break, tmp_path):
    (tmp_path / "broken").touch()
    with pytest.raises(EmberlineError, match="No executor can be started on localhost: its agent exited with code 3"):
        context("local", python_that_can_break)


def test_jobs_fail_when_no_executor_can_come_again(python_that_can_break, tmp_path):
    with context("local[1,9]", python_that_can_break) as sc:
        (tmp_path / "broken").touch()
        for _ in range(2):
            with pytest.raises(JobFailedError, match="No executor can be started"):
                sc.parallelize([1]).foreach(lambda _: os.kill(os.getppid(), signal.SIGKILL) or signal.pause())


def test_environment_and_a_deep_private_scratch_folder(tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("PYSPARK_PYTHON", "/no/such/python")
    monkeypatch.setenv("MKL_NUM_THREADS", "3")
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
        monkeypatch.delenv(name, raising=False)
    deep = tmp_path / ("d" * 120)
    with context("local", {"spark.local.dir": f"/dev/null/x,{deep}", "spark.executorEnv.COLOUR": "red"}) as sc:
        [seen] = on_every_executor(sc, lambda: dict(os.environ))
        [scratch] = deep.iterdir()
        assert stat.S_IMODE(scratch.stat().st_mode) == 0o700
        secret = sc._driver.invitation.credentials.secret.hex()
        [agent] = on_every_executor(sc, os.getppid)
        assert secret not in repr(seen) + repr(psutil.Process(agent).cmdline())
        assert psutil.Process(agent).num_threads() == 1
    wanted = {"COLOUR": "red", "PYTHONHASHSEED": "0", "OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "3"}
    assert wanted.items() <= seen.items()
    assert "PYSPARK_PYTHON is '/no/such/python', which names no program" in caplog.text


def test_executors_do_not_inherit_the_thread_count_that_ray_gives_their_actor(monkeypatch):
    monkeypatch.delenv("OPENBLAS_NUM_THREADS", raising=False)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    with context("local-cluster[1,1,256]") as sc:
        monkeypatch.setenv("OMP_NUM_THREADS", "2")
        actor = AgentActor()
        spec = AgentSpec(sc._driver.invitation, "agent", "node", 2, 1 << 28, "", "127.0.0.1")
        running = in_background(lambda: actor.run(spec, None))
        wait_until(lambda: len(sc._driver._shell.members.executors) == 3)
        seen = on_every_executor(sc, lambda: os.environ["OMP_NUM_THREADS"] + os.environ["OPENBLAS_NUM_THREADS"], 3)
        actor.stop()
        running.result()
    assert seen == ["11"] * 3


def test_ctrl_c_does_not_reach_executors_even_where_spawning_cannot_make_a_session(monkeypatch):
    def as_on_conda(*arguments, spawn=os.posix_spawn, **options):
        assert "setsid" not in options
        return spawn(*arguments, **options)

    monkeypatch.setattr(os, "posix_spawn", as_on_conda)
    with context("local") as sc:
        assert on_every_executor(sc, os.getpgrp) != [os.getpgrp()]


def test_garbage_and_silence_on_every_port_harm_nothing():
    with context("local-cluster[2,1,256]") as sc:
        shared = sc.broadcast(3)
        driver, members = sc._driver, sc._driver._shell.members
        nodes = [member.node for member in members.executors.values()]
        ports = [driver.invitation.driver, driver.data.node.address]
        ports += [address for node in nodes for address in (node.address, node.agent_address)]
        assert {host for host, _ in ports} == {"127.0.0.1"}
        silent = [socket.create_connection(port) for port in ports]
        for port in ports:
            with socket.create_connection(port) as stranger:
                stranger.sendall(b"GET / HTTP/1.1\r\n" * 4)
                wait_until(lambda stranger=stranger: not stranger.recv(100))
        pairs = sc.parallelize(range(100), 4).map(lambda n: (n % 2, shared.value))
        assert sorted(pairs.reduceByKey(int.__add__).collect()) == [(0, 150), (1, 150)]
        assert [member.node for member in members.executors.values()] == nodes
    for stranger in silent:
        stranger.close()
