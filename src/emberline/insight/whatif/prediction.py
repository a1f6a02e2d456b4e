"""A prediction always comes with the replay's error on the unchanged settings, and with what it leaves out."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from msgspec import Struct

from emberline.config.cluster import EXECUTOR_MEMORY
from emberline.config.scheduling import SPECULATION
from emberline.config.storage import MEMORY_FRACTION
from emberline.insight.records import Application
from emberline.insight.whatif.changes import (
    CORES_KEY,
    EXECUTORS_KEY,
    PARTITIONS_KEY,
    count_in,
    executor_count,
    lacks_pool_file,
    machines_of,
    settings_of,
)
from emberline.insight.whatif.graph import Graph
from emberline.insight.whatif.recording import Recording
from emberline.insight.whatif.repartition import repartitioned
from emberline.insight.whatif.replay import Replay
from emberline.insight.wording import counted, duration

TRUSTED_ERROR = 0.1


class Prediction(Struct, frozen=True):
    """Each time is that during which a job was running."""

    changes: dict[str, str]
    measured_s: float
    replayed_s: float  # under the recorded settings
    predicted_s: float
    replay_error: float  # of `replayed_s`, as a share of `measured_s`
    executors: int
    tasks_by_level: dict[str, int]
    not_modelled: list[str]
    is_trustworthy: bool = True  # False when `replay_error` is beyond TRUSTED_ERROR

    def sentence(self) -> str:
        return (
            f"A replay predicts {duration(self.predicted_s)} in place of {duration(self.replayed_s)} "
            f"(unchanged, it is {abs(self.replay_error):.0%} off the measured time)."
        )


class WhatIf:
    """Reads the application and replays it unchanged once; each `predict` is one more replay."""

    def __init__(self, app: Application) -> None:
        self._app = app
        self._recording = Recording(app)
        self._graph = Graph(self._recording, self._recording.stages)
        self._unchanged = self._replay({})

    def predict(self, changes: Mapping[str, str]) -> Prediction:
        """Raises SettingError for a bad value, or a key that a replay cannot model."""
        replay = self._replay(changes) if changes else self._unchanged
        measured_s, replayed_s = self._recording.measured_s, self._unchanged.running_s
        error = replayed_s / measured_s - 1 if measured_s else 0.0
        return Prediction(
            dict(changes),
            round(measured_s, 4),
            round(replayed_s, 4),
            round(replay.running_s, 4),
            round(error, 4),
            executor_count(self._app, changes),
            {level.name: count for level, count in sorted(replay.levels.items())},
            [*self._app.notes, *self._limits_of_log(), *self._limits_of_changes(changes)],
            abs(error) <= TRUSTED_ERROR,
        )

    def _replay(self, changes: Mapping[str, str]) -> Replay:
        settings, machines, graph = settings_of(self._app, changes), machines_of(self._app, changes), self._graph
        if partitions := count_in(changes, PARTITIONS_KEY):
            graph = Graph(self._recording, repartitioned(self._app, self._recording.stages, partitions))
        replay = Replay(self._recording, graph, settings, machines)
        replay.play()
        return replay

    def _limits_of_log(self) -> Iterator[str]:
        app, blocks = self._app, self._recording.blocks
        yield "A task takes as long as it did, wherever it runs: slow hosts and shared cores or disks are not modelled."
        if failed := sum(task.status == "FAILED" for task in app.tasks.values()):
            yield f"The time of {counted(failed, 'failed task')} is added to their retries; failures are not replayed."
        if any(executor.removed is not None for executor in app.executors.values()):
            yield "Executors come and go when they did, not as dynamic allocation would decide under other settings."
        if any(len(burst.jobs) > 1 for burst in self._recording.bursts):
            yield "Jobs overlapped. Which waited for which is inferred from times, pools, groups and call sites."
        if blocks.by_name and not blocks.timed_a_move:
            yield "No cached block was read remotely in this run, so a move is priced at an assumed 100 MB/s."
        if any(block.level.replication > 1 for block in blocks.by_name.values()):
            yield "Replicas of cached blocks are left out."
        if lacks_pool_file(app):
            yield "The run's allocation file is not here, so all pools weigh the same."
        if not app.is_emberline:
            yield "Spark logs neither preferred places nor the cost of cached blocks. Both are inferred."

    def _limits_of_changes(self, changes: Mapping[str, str]) -> Iterator[str]:
        if EXECUTORS_KEY in changes or CORES_KEY in changes:
            yield "Every slot is taken to have a core of its own, and partition counts do not follow the cores."
        if EXECUTORS_KEY in changes and any(each.removed is not None for each in self._app.executors.values()):
            yield "The executors asked for are like the largest set that there was, and none is removed."
        if CORES_KEY in changes:
            yield "The number of executors and their memory stay the same, and sharing it is taken to cause no spill."
        if PARTITIONS_KEY in changes:
            yield (
                "A SQL shuffle's work is taken to divide evenly among its new partitions, each with the recorded "
                "overhead of a task. A skewed partition stays whole, and spills and the map side stay as recorded."
            )
            yield "A stage that adaptive execution coalesced keeps its tasks, unless the new number is lower."
        if EXECUTOR_MEMORY.key in changes or MEMORY_FRACTION.key in changes:
            yield "Memory changes only what stays cached: spills, garbage collection and block sizes stay as recorded."
            if guessed := self._recording.blocks.guessed_sizes:
                yield f"The sizes of {counted(guessed, 'block')} that never fitted are guesses."
        if any(key.startswith(SPECULATION.key) for key in changes):
            yield "A second copy takes the stage's median time, unless the slow task had more data than its peers."
            if any(task.speculative for task in self._app.tasks.values()):
                yield "A task that its copy overtook is taken to end when it was killed, which is too soon."
