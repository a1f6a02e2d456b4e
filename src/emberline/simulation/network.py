"""The connection between the driver and one host. It keeps order, unless told to let a message fall behind."""

from __future__ import annotations

from collections.abc import Callable
from random import Random

from emberline.simulation.harness import Harness


class Link:
    def __init__(self, harness: Harness, random: Random) -> None:
        self._harness = harness
        self._random = random
        self._last_arrival = 0.0
        self._held: list[Callable[[], object]] | None = None

    @property
    def is_cut(self) -> bool:
        return self._held is not None

    def send(self, arrive: Callable[[], object]) -> None:
        if self._held is not None:
            self._held.append(arrive)
        else:
            self._last_arrival = max(self._last_arrival, self._harness.now + self._random.uniform(0.0005, 0.02))
            self._harness.at(self._last_arrival, arrive)

    def send_late(self, arrive: Callable[[], object]) -> None:
        self._harness.after(self._random.uniform(0.1, 2.0), lambda: self.send(arrive))

    def cut(self) -> None:
        """Nothing is lost: as with TCP, what is sent meanwhile arrives once the partition ends."""
        if self._held is None:
            self._held = []

    def mend(self) -> None:
        held, self._held = self._held or [], None
        for arrive in held:
            self.send(arrive)
