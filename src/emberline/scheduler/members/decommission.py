"""Retires executors without losing their work.

A decommissioned executor gets no new task or block and finishes what it has. Its cached blocks are copied to peers.
Map outputs belong to the host, so they move once all of its executors are retiring; when nothing is left to move, or
moving has failed too often, the host is released.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from emberline.config import scheduling
from emberline.scheduler.commands import Command, MoveMapOutput, ReleaseHost, ReplicateBlock
from emberline.scheduler.context import Context, log
from emberline.scheduler.faults.recovery import Recovery
from emberline.scheduler.members.membership import Membership
from emberline.scheduler.model.executors import Executor, Executors, Host

_POLL_S = 0.1

Item = str | tuple[int, int]  # a block, or a shuffle id and map index


class Decommissioning:
    def __init__(self, context: Context, executors: Executors, membership: Membership, recovery: Recovery) -> None:
        self._context = context
        self._executors = executors
        self._membership = membership
        self._recovery = recovery
        self._tries: Counter[tuple[str, Item]] = Counter()  # by host and item
        self._next_try: dict[tuple[str, Item], float] = {}

    def begin(self, executor: Executor) -> None:
        context = self._context
        if executor.retiring_since is not None:
            return
        log.info("Decommissioning executor %s on %s", executor.id, executor.host.name)
        executor.retiring_since = context.now
        self._executors.refresh(executor)
        context.directory.retire_executor(executor.id)
        self._recovery.decommissioned.add(executor.id)
        self._membership.changed()
        # Not at once: the host's other executors are usually next, and should not be sent this one's blocks.
        context.timers.set("decommission", context.now + _POLL_S, self._advance)

    def _advance(self) -> None:
        context = self._context
        for host in list(self._executors.hosts.values()):
            retiring = [executor for executor in host.executors.values() if executor.retiring_since is not None]
            if not retiring:
                continue
            whole = len(retiring) == len(host.executors)
            moves = [*self._block_moves(retiring), *(self._output_moves(host) if whole else ())]
            under_way = [self._try((host.name, item), command) for item, command in moves]
            if whole and not any(under_way) and not any(executor.task_ids for executor in retiring):
                context.commands.append(ReleaseHost(host.name, "it was decommissioned"))
                self._membership.host_lost(host.name, "it was decommissioned")
            else:
                context.timers.set("decommission", context.now + _POLL_S, self._advance)
        for key in [key for key in self._tries if key[0] not in self._executors.hosts]:
            del self._tries[key], self._next_try[key]

    def _try(self, key: tuple[str, Item], command: Command) -> bool:
        """Order a move, unless it is under way. Returns False once it has been given up."""
        context = self._context
        if context.now < self._next_try.get(key, context.now):
            return True
        if self._tries[key] >= context.settings[scheduling.MIGRATION_MAX_FAILURES]:
            return False
        self._tries[key] += 1
        self._next_try[key] = context.now + context.settings[scheduling.MIGRATION_INTERVAL]
        context.commands.append(command)
        return True

    def _block_moves(self, retiring: list[Executor]) -> Iterator[tuple[Item, Command]]:
        directory, by_id = self._context.directory, self._executors.by_id
        if not self._context.settings[scheduling.MIGRATE_BLOCKS] or not directory.peers(retiring[0].id):
            return
        for executor in retiring:
            for block in directory.blocks_on(executor.id):
                holders = [by_id[place.executor_id or ""] for place in directory.locations(block)]
                if block.startswith("rdd_") and all(holder.retiring_since is not None for holder in holders):
                    yield block, ReplicateBlock(block, executor.id, len(holders) + 1)

    def _output_moves(self, host: Host) -> Iterator[tuple[Item, Command]]:
        targets = list(self._executors.usable())
        if not self._context.settings[scheduling.MIGRATE_SHUFFLES] or not targets:
            return
        for shuffle_id, map_index, status in self._context.tracker.outputs():
            if status.host == host.name:
                item = (shuffle_id, map_index)
                target = targets[(map_index + self._tries[host.name, item]) % len(targets)]
                yield item, MoveMapOutput(shuffle_id, map_index, status, target.id, target.host.name)
