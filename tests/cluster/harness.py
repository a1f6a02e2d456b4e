"""Helpers for tests on real processes. Tasks import this module too, so it stays light."""

import contextlib
import os
import threading
from pathlib import Path

from tests.waiting import wait_until


def first_time(folder, name="once"):
    """True for the first caller, in whichever process."""
    try:
        os.close(os.open(Path(folder, name), os.O_CREAT | os.O_EXCL))
    except FileExistsError:
        return False
    return True


class Gate:
    """Holds tasks until the test opens it."""

    def __init__(self, folder):
        self.folder = Path(folder)

    def arrive(self):
        (self.folder / f"arrived-{os.getpid()}").touch()

    def hold(self, value=None):
        self.arrive()
        wait_until((self.folder / "open").exists)
        return value

    def arrived(self):
        return [int(path.name.removeprefix("arrived-")) for path in self.folder.glob("arrived-*")]

    def await_tasks(self, count=1):
        """The process ids of those that have arrived."""
        wait_until(lambda: len(self.arrived()) >= count)
        return self.arrived()

    def open(self):
        (self.folder / "open").touch()


def in_background(action):
    from concurrent.futures import Future

    future = Future()

    def run():
        try:
            future.set_result(action())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


def context(master, settings=None):
    from emberline import SparkConf, SparkContext

    conf = SparkConf().set("spark.ui.enabled", "false").setAll((settings or {}).items())
    return SparkContext(master, "tests", conf=conf)


@contextlib.contextmanager
def recorded(sc):
    """Gives a function that lists the events of one type published since."""
    events = []
    sc._bus.subscribe(events.append)
    try:
        yield lambda kind: [event for event in list(events) if isinstance(event, kind)]
    finally:
        sc._bus.unsubscribe(events.append)


def on_every_executor(sc, probe, count=None):
    """`probe()` from each. A barrier stage waits until all are there and free."""
    count = count or sc.defaultParallelism
    return sc.parallelize(range(count), count).barrier().mapPartitions(lambda _: [probe()]).collect()


def scratch_files(sc, pattern):
    found = []
    for folder, _, names in os.walk(sc._driver.scratch_dir):
        found += [path for name in names if (path := Path(folder, name)).match(pattern)]
    return sorted(found)


def is_running(pid):
    import psutil

    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
