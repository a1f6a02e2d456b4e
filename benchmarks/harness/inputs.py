"""Input files, written once from a seed. SCALE multiplies their sizes, and COPIES how often a job reads each."""

import os
import random
import tempfile
from itertools import accumulate
from pathlib import Path

from harness.measure import SCALE

COPIES = int(os.environ.get("COPIES", "1"))


class Inputs:
    """`makers` has a generator of lines for each file's name. Change `folder` whenever one of them changes."""

    def __init__(self, folder, **makers):
        self._folder = Path(tempfile.gettempdir()) / (folder if SCALE == 1 else f"{folder}-scale-{SCALE:g}")
        self._makers = makers

    def write(self):
        self._folder.mkdir(exist_ok=True)
        for name, lines in self._makers.items():
            if not (file := Path(self.once(name))).exists():
                with open(unfinished := file.with_suffix(f".{os.getpid()}"), "w", encoding="utf-8") as out:
                    out.writelines(line + "\n" for line in lines(random.Random(name)))
                unfinished.rename(file)

    def load(self):
        """Into the system's page cache, or else the engine that runs first could pay for the disk alone."""
        for name in self._makers:
            with open(self.once(name), "rb", buffering=0) as file:
                while file.read(1 << 20):
                    pass

    def once(self, name):
        """For the small side of a join. If both sides were repeated, the result would grow with the square."""
        return str(self._folder / f"{name}.txt")

    def path(self, name):
        return ",".join([self.once(name)] * COPIES)


def vocabulary(rng, size):
    """Words, a few of them beyond ASCII, and their cumulative weights by Zipf's law."""
    words = ["".join(rng.choices("etaoinshrdlucm", k=rng.randint(2, 10))) for _ in range(size)]
    words[50::997] = [word + "é" for word in words[50::997]]
    return words, zipf(size)


def zipf(size):
    return list(accumulate(1 / rank for rank in range(1, size + 1)))
