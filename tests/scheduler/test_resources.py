"""Scheduling by CPUs and named resources."""

import pytest

from emberline.config.resources import WHOLE, Demand
from emberline.scheduler import commands, inputs
from tests.scheduler.rig import Rig, narrow, shuffled, source


def demand(cpus=1, **amounts):
    return Demand(int(cpus * WHOLE), tuple((name, int(amount * WHOLE)) for name, amount in amounts.items()))


def add_host(rig, name, cores, gpus=""):
    for number in range(cores):
        rig.send(inputs.ExecutorRegistered(f"{name}{number}", name, 2**30, None, (), cores, {"gpu": tuple(gpus)}))


def cluster(settings=None, **hosts):
    rig = Rig("", settings)
    for name, shape in hosts.items():
        add_host(rig, name, *shape)
    return rig


def gpus_in_use(rig):
    running = {task.id for task in rig.running()}
    launches = (launch for launch in rig.issued(commands.LaunchTask) if launch.task.id in running)
    return sorted(launch.task.host + "".join(launch.allotment.addresses["gpu"]) for launch in launches)


@pytest.mark.parametrize(("cpus", "at_once"), [(1, 7), (1.5, 4), (2, 3), (4, 1)])
def test_a_tasks_cpus_are_on_one_host(cpus, at_once):
    rig = cluster({"task.cpus": cpus}, a=(4,), b=(3,))
    rig.submit(source(20))
    for _ in range(5):
        assert len(rig.running()) == at_once
        rig.succeed(rig.running()[0])


@pytest.mark.parametrize(
    ("amount", "expected"),
    [(1, ["a0", "a1", "a2"]), (2, ["a01"]), (0.5, ["a0", "a0", "a1", "a1"]), (0.7, ["a0", "a1", "a2"])],
)
def test_addresses_are_shared_only_as_far_as_they_go(amount, expected):
    rig = cluster({"task.resource.gpu.amount": amount}, a=(4, "012"), b=(2,))
    rig.submit(source(9))
    assert gpus_in_use(rig) == expected
    assert f"It needs 1 CPU and {amount} gpu" in rig.scheduler.pending_reason(0, 8)
    rig.lose(rig.running()[0].executor_id)
    assert len(gpus_in_use(rig)) == min(len(expected), 3)


def test_a_large_task_waits_for_plain_ones_and_its_end_starts_several():
    rig = cluster(a=(3,))
    rig.submit(source(2))
    rig.submit(source(1, demands=(demand(3),)))
    rig.succeed(rig.running()[0])
    assert [task.stage_id for task in rig.running()] == [0]
    rig.succeed(rig.running()[0])
    rig.submit(source(5))
    assert [task.stage_id for task in rig.running()] == [1]
    rig.succeed(rig.running()[0])
    assert [task.stage_id for task in rig.running()] == [2, 2, 2]


def test_a_profile_ends_at_a_shuffle():
    rig = cluster(a=(2,))
    rig.submit(shuffled(source(2, demands=(demand(2),))))
    assert len(rig.running()) == 1
    rig.finish_stage(0)
    rig.finish_stage(0)
    assert len(rig.running(1)) == 2


def test_a_barrier_stage_waits_until_all_its_tasks_have_room():
    rig = cluster(a=(4, "01"))
    rig.submit(source(1, demands=(demand(gpu=1),)))
    rig.submit(source(2, barrier=True, demands=(demand(gpu=1),)))
    assert "there is room for 1" in rig.scheduler.pending_reason(1, 0)
    rig.succeed(rig.running()[0])
    assert gpus_in_use(rig) == ["a0", "a1"]


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        (demand(5), "asks for 5 CPUs, and no host has more than 4"),
        (demand(gpu=2), "asks for 2 gpu, and no host has more than 1"),
        (demand(fpga=0.5), "asks for 0.5 fpga, and no host has any"),
        (demand(2, gpu=1), "asks for 2 CPUs and 1 gpu, and no one host has all"),
    ],
)
def test_what_no_host_can_meet_fails_before_any_stage_runs(asked, message):
    rig = cluster(a=(4,), b=(1, "0"))
    rig.submit(shuffled(source(2), demands=(asked,)))
    assert message in rig.error()
    assert not rig.launched()


def test_a_job_that_came_before_any_host_fails_with_the_first():
    rig = cluster()
    rig.submit(source(1, demands=(demand(gpu=1),)))
    add_host(rig, "a", 2)
    assert "no host has any" in rig.error()


def test_profiles_that_differ_conflict_unless_they_may_be_merged():
    def both():
        return narrow(source(3, demands=(demand(2, gpu=0.5),)), demands=(demand(1, gpu=1),))

    rig = cluster(a=(4, "012"))
    rig.submit(both())
    assert "multiple ResourceProfiles" in rig.error()
    rig = cluster({"scheduler.resource.profileMergeConflicts": "true"}, a=(4, "012"))
    rig.submit(both())
    assert gpus_in_use(rig) == ["a0", "a1"]


def test_dynamic_allocation_counts_cpus():
    rig = cluster({"dynamicAllocation.enabled": "true", "task.cpus": 3})
    rig.submit(source(4))
    rig.wait(30)
    assert rig.issued(commands.RequestExecutors)[-1].total == 12
