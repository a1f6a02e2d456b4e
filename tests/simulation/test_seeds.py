import os
import subprocess
import sys
from collections import Counter

import pytest
from click.testing import CliRunner

from emberline.config.resources import WHOLE, Allotment
from emberline.scheduler.faults import commit
from emberline.scheduler.faults.outcomes import Outcomes
from emberline.scheduler.jobs.rollback import Rollback
from emberline.scheduler.members.liveness import Liveness
from emberline.scheduler.model.executors import Host
from emberline.scheduler.model.resources import Supply
from emberline.simulation.__main__ import main
from emberline.simulation.run import SimulationError, run_seed

RARE = [
    *["FetchFailed", "Resubmitted", "CommitDenied", "ResultLost", "ExecutorLostFailure", "it is indeterminate"],
    *["speculative", "wait-expired", "moving-is-cheaper", "RACK_LOCAL", "own address", "shared address"],
    *["KillExecutor", "MoveMapOutput", "ReleaseHost", "ReplicateBlock", "DiscardResult", "AnswerBarrier"],
]


def first_addresses(supply, demand):
    return Allotment(
        demand, {name: tuple(supply.shares[name])[: -(-amount // WHOLE)] for name, amount in demand.amounts}
    )


def test_seeds_pass_and_reach_the_rare_paths():
    marks = sum(map(run_seed, range(300)), Counter())
    assert [name for name in RARE if not marks[name]] == []


@pytest.mark.parametrize("seed", [3215, 7002, 16224, 18423])
def test_seeds_that_once_replaced_an_excluded_hosts_executor_for_ever(seed):
    assert run_seed(seed)["cannot run anywhere"]


@pytest.mark.parametrize(
    ("owner", "safeguard", "without", "symptom"),
    [
        (Rollback, "before_attempt", lambda self, stage: None, r"lost \d+ records and doubled \d+"),
        (commit, "request", lambda graph, attempt: True, "may both commit"),
        (Outcomes, "_is_first_count", lambda self, shuffle_id, partition: True, "counted twice"),
        (Liveness, "_check", lambda self: None, "hang on a healthy cluster"),
        (Supply, "allot", first_addresses, r"gpu \d of \w+ is oversubscribed"),
        (Host, "spare", Host.supply, "oversubscribed"),
    ],
    ids=["rollback", "commit-rights", "count-once", "heartbeats", "addresses", "metering"],
)
def test_a_removed_safeguard_is_caught(monkeypatch, owner, safeguard, without, symptom):
    monkeypatch.setattr(owner, safeguard, without)
    with pytest.raises(SimulationError, match=symptom):
        list(map(run_seed, range(300)))


def test_a_seed_replays_exactly_whatever_the_hash_seed():
    def trace(hash_seed):
        command = [sys.executable, "-m", "emberline.simulation", "--seeds", "0:12", "--trace"]
        return subprocess.check_output(command, env=os.environ | {"PYTHONHASHSEED": hash_seed}, text=True)

    first = trace("1")
    assert "FetchFailed" in first
    assert first == trace("2")


def test_the_command_names_a_failing_seed_and_refuses_a_bad_range(monkeypatch):
    monkeypatch.setattr(commit, "request", lambda graph, attempt: 1 / 0)
    failed = CliRunner().invoke(main, ["--seeds", "0:10"])
    assert (failed.exit_code, "--trace" in failed.output) == (1, True)
    refused = CliRunner().invoke(main, ["--seeds", "9:3"])
    assert (refused.exit_code, "0:1000" in refused.output) == (2, True)
