"""Answers executors' questions. Runs on the loop.

Most are look-ups. A commit or a barrier is put to the scheduler, and the question stays open until that answers or the
task is killed; either way it gets one answer.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from emberline.cluster.added_files import AddedFiles
from emberline.cluster.backend.data import DriverData
from emberline.cluster.backend.loop import Channel
from emberline.cluster.backend.members import Members
from emberline.events.values import Place
from emberline.executor.messages import Question, Refusal
from emberline.scheduler import inputs
from emberline.scheduler.state import SchedulerState
from emberline.storage.master import Node


class QuestionHandler:
    def __init__(
        self,
        scheduler: SchedulerState,
        feed: Callable[[inputs.Input], None],
        members: Members,
        data: DriverData,
        files: AddedFiles,
    ) -> None:
        self._scheduler = scheduler
        self._feed = feed
        self._members = members
        self._data = data
        self._open: dict[int, Channel] = {}  # by task
        self._killed: dict[int, str] = {}
        self._look_ups: dict[str, Callable[..., object]] = {
            "locations": self._locations,
            "map_statuses": self._map_statuses,
            "agent_address": self._agent_address,
            "slice": self._slice,
            "source": _source,
            "file": files.read,
            "module": _module,
        }

    def on_question(self, executor_id: str, channel: Channel, question: Question) -> None:
        arguments: tuple[Any, ...] = question.arguments
        if question.topic in ("commit", "barrier"):
            fact = inputs.CommitRequested if question.topic == "commit" else inputs.BarrierReached
            self._put_to_scheduler(executor_id, channel, fact(*arguments))
        elif question.topic == "peers":
            channel.send(self._nodes(self._scheduler.directory.peers(executor_id)))
        else:
            try:
                answer = self._look_ups[question.topic](*arguments)
            except (LookupError, OSError) as error:
                answer = Refusal(f"The driver no longer has the {question.topic} {arguments}: {error!r}")
            channel.send(answer)

    def answer(self, task_id: int, answer: object) -> None:
        if (channel := self._open.pop(task_id, None)) is not None:
            channel.send(answer)

    def on_kill(self, task_id: int, reason: str) -> None:
        self._killed[task_id] = reason
        self.answer(task_id, Refusal(reason, killed=True))

    def on_task_end(self, task_id: int) -> None:
        self._killed.pop(task_id, None)
        if task_id in self._open:
            self.answer(task_id, Refusal("The task has ended.", killed=True))

    def _put_to_scheduler(
        self, executor_id: str, channel: Channel, fact: inputs.CommitRequested | inputs.BarrierReached
    ) -> None:
        member = self._members.executors.get(executor_id)
        if member is None or member.task_id != fact.task_id:
            channel.send(Refusal("The task has ended.", killed=True))
        elif fact.task_id in self._killed:
            channel.send(Refusal(self._killed[fact.task_id], killed=True))
        else:
            self._open[fact.task_id] = channel
            self._feed(fact)

    def _locations(self, block: str) -> list[Node]:
        nodes = self._nodes(self._scheduler.directory.locations(block))
        driver = self._data.node
        return [*nodes, driver] if driver and block.startswith("broadcast_") else nodes

    def _nodes(self, places: Sequence[Place]) -> list[Node]:
        executors = self._members.executors
        return [executors[place.executor_id].node for place in places if place.executor_id in executors]

    def _map_statuses(self, shuffle_id: int) -> Sequence[object]:
        """A shuffle that has been dropped must read as missing, and not as empty."""
        tracker = self._scheduler.tracker
        return tracker.statuses(shuffle_id) if shuffle_id in tracker else [None]

    def _agent_address(self, host: str) -> object:
        agent = self._members.agents.get(host)
        return agent.hello.files if agent else None

    def _slice(self, rdd_id: int, index: int) -> list[bytes]:
        return self._data.slices[rdd_id][index]


def _source(filename: str) -> str | None:
    from emberline.frontend import read_source

    return read_source(filename)


def _module(name: str) -> object:
    from emberline.executor.modules import gather

    try:
        return gather(name)
    except OSError as error:
        return Refusal(f"The driver cannot send the module {name}: {error}")
