"""A driver inside the head node's namespaces, which runs the functions that a test sends it."""

import contextlib
import os
import pickle
import subprocess
import sys
import traceback

import cloudpickle

from emberline import SparkConf, SparkContext
from tests.ray.network import ADDRESS

ALL_EXECUTORS = {"spark.scheduler.maxRegisteredResourcesWaitingTime": "1h", "spark.emberline.startTimeout": "280s"}


class RemoteDriver:
    def __init__(self, node):
        command = sys.executable, "-c", f"from {__name__} import serve; serve()"
        self._process = node.start(
            *command, env={"RAY_ADDRESS": ADDRESS}, stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )

    def begin(self, function):
        """`function` is called with the `App`."""
        cloudpickle.dump(function, self._process.stdin)
        self._process.stdin.flush()

    def result(self):
        failure, value = pickle.load(self._process.stdout)
        assert failure is None, failure
        return value

    def __call__(self, function):
        self.begin(function)
        return self.result()

    def close(self):
        self._process.stdin.close()
        self._process.stdout.close()
        self._process.wait(60)


class App:
    """What lasts from one call to the next."""

    sc = None

    def start(self, settings=(), master="ray"):
        self.stop()
        self.sc = SparkContext(master, "tests", conf=SparkConf().setAll((ALL_EXECUTORS | dict(settings)).items()))
        self.events = []
        self.sc._bus.subscribe(self.events.append)

    def stop(self):
        if self.sc:
            self.sc.stop()

    def seen(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    def executors(self):
        return [member.node for member in list(self.sc._driver._shell.members.executors.values())]

    def hosts(self):
        return sorted(node.host for node in self.executors())

    @contextlib.contextmanager
    def joined(self):
        """Ray itself, joined by the program and not by Emberline."""
        import ray

        ray.init(logging_level="WARNING")
        try:
            yield ray
        finally:
            self.stop()
            ray.shutdown()


def serve():
    answers = open(os.dup(1), "wb")  # noqa: SIM115
    os.dup2(2, 1)
    app = App()
    while sys.stdin.buffer.peek(1):
        try:
            answer = None, pickle.load(sys.stdin.buffer)(app)
        except BaseException:
            answer = traceback.format_exc(), None
        cloudpickle.dump(answer, answers)
        answers.flush()
