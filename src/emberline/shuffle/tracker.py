"""The driver's record of where each map output is (Spark's MapOutputTracker).

The epoch rises whenever an output is dropped or moved, and whenever a map stage completes. A table of statuses read at
one epoch is therefore good for every task that carries that epoch or a lower one.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from emberline.shuffle.status import MapStatus, total_sizes


class MapOutputTracker:
    def __init__(self) -> None:
        self.epoch = 0
        self._statuses: dict[int, list[MapStatus | None]] = {}
        self._missing: dict[int, int] = {}

    def __contains__(self, shuffle_id: int) -> bool:
        return shuffle_id in self._statuses

    def statuses(self, shuffle_id: int) -> Sequence[MapStatus | None]:
        """By map partition. The list is live, so copy it to keep it. An unknown shuffle has none."""
        return self._statuses.get(shuffle_id, ())

    def is_complete(self, shuffle_id: int) -> bool:
        return self._missing.get(shuffle_id) == 0

    def missing(self, shuffle_id: int) -> list[int]:
        return [index for index, status in enumerate(self._statuses[shuffle_id]) if status is None]

    def outputs(self) -> Iterator[tuple[int, int, MapStatus]]:
        """Every registered output, with its shuffle id and map index."""
        for shuffle_id, statuses in self._statuses.items():
            for index, status in enumerate(statuses):
                if status is not None:
                    yield shuffle_id, index, status

    def sizes_by_host(self, shuffle_id: int, reducers: int) -> dict[str, list[int]]:
        """The bytes that each host holds for each reducer."""
        by_host: dict[str, list[MapStatus]] = {}
        for status in self.statuses(shuffle_id):
            if status is not None:
                by_host.setdefault(status.host, []).append(status)
        return {host: total_sizes(statuses, reducers) for host, statuses in by_host.items()}

    def add_shuffle(self, shuffle_id: int, num_maps: int) -> None:
        if shuffle_id not in self._statuses:
            self._statuses[shuffle_id] = [None] * num_maps
            self._missing[shuffle_id] = num_maps

    def remove_shuffle(self, shuffle_id: int) -> None:
        self._statuses.pop(shuffle_id, None)
        self._missing.pop(shuffle_id, None)

    def register(self, shuffle_id: int, map_index: int, status: MapStatus) -> None:
        statuses = self._statuses[shuffle_id]
        if statuses[map_index] is None:
            self._missing[shuffle_id] -= 1
        statuses[map_index] = status

    def move(self, shuffle_id: int, map_index: int, status: MapStatus) -> None:
        """Point at a copy of the registered output. A copy of one that has since been dropped is ignored."""
        current = self.status(shuffle_id, map_index)
        if current is not None and current.task_id == status.task_id:
            self._statuses[shuffle_id][map_index] = status
            self.epoch += 1

    def status(self, shuffle_id: int, map_index: int) -> MapStatus | None:
        statuses = self.statuses(shuffle_id)
        return statuses[map_index] if 0 <= map_index < len(statuses) else None

    def unregister(self, shuffle_id: int, map_index: int, executor_id: str) -> None:
        """Drop one output, provided that it is still the named executor's."""
        current = self.status(shuffle_id, map_index)
        if current is not None and current.executor_id == executor_id:
            self._drop(shuffle_id, map_index)
            self.epoch += 1

    def unregister_all(self, shuffle_id: int) -> None:
        num_maps = len(self._statuses[shuffle_id])
        self._statuses[shuffle_id] = [None] * num_maps
        self._missing[shuffle_id] = num_maps
        self.epoch += 1

    def unregister_where(self, is_lost: Callable[[MapStatus], bool]) -> list[tuple[int, int]]:
        """Drop matching outputs of every shuffle; returns their shuffle ids and map indexes."""
        lost = [(shuffle_id, index) for shuffle_id, index, status in self.outputs() if is_lost(status)]
        for shuffle_id, index in lost:
            self._drop(shuffle_id, index)
        self.epoch += 1
        return lost

    def validate(self) -> None:
        for shuffle_id, statuses in self._statuses.items():
            assert self._missing[shuffle_id] == statuses.count(None), f"shuffle {shuffle_id} miscounts its outputs"

    def _drop(self, shuffle_id: int, map_index: int) -> None:
        self._statuses[shuffle_id][map_index] = None
        self._missing[shuffle_id] += 1
