"""The waiter: where a job's results pass from the scheduler's thread to the thread that asked for them."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Callable, Iterator
from queue import Empty, SimpleQueue

from emberline.errors import JobCancelledError, JobFailedError
from emberline.events.values import ExceptionFailure
from emberline.executor.diagnostics import Tracer
from emberline.executor.environment import Environment
from emberline.scheduler.commands import FailJob

_WORTH_WAKING_BYTES = 128 * 1024


class JobHandle:
    """A woken caller competes with the scheduler for the GIL, so it sleeps until there is enough for it to decode."""

    def __init__(
        self,
        job_id: int,
        plans: Callable[[int | None], bytes],
        environment: Environment,
        cancel: Callable[[str], None],
        trace: Tracer | None,
    ) -> None:
        self.job_id = job_id
        self.plans = plans
        self.environment = environment
        self.cancel = cancel
        self._trace = trace
        self._results: deque[tuple[int, list[bytes]]] = deque()
        self._bell: SimpleQueue[None] = SimpleQueue()
        self._unannounced_bytes = 0
        self._eager = False
        self._failure: FailJob | None = None
        self.done = False

    def results(self, timeout: float | None = None) -> Iterator[tuple[int, list[bytes]]]:
        """Each partition's index and frames, as they finish.

        After `timeout` seconds in all it raises TimeoutError; the job goes on, and a later call takes up the rest.
        Without a timeout, a caller that is interrupted or walks away cancels the job.
        """
        self._eager = timeout is not None
        try:
            yield from self._arrivals(None if timeout is None else time.monotonic() + timeout)
        except BaseException as error:
            if not self.done and (timeout is None or isinstance(error, KeyboardInterrupt)):
                self.cancel("because the caller was interrupted")
            raise

    def deliver(self, index: int, frames: list[bytes]) -> None:
        self._results.append((index, frames))
        self._unannounced_bytes += sum(map(len, frames))
        if self._eager or self._unannounced_bytes >= _WORTH_WAKING_BYTES:
            self._unannounced_bytes = 0
            self._bell.put(None)

    def end(self, failure: FailJob | None = None) -> None:
        if not self.done:
            self._failure = failure
            self.done = True
            self._bell.put(None)

    def _arrivals(self, deadline: float | None) -> Iterator[tuple[int, list[bytes]]]:
        if self._trace:
            self._trace("wait", "the caller blocks on the job's waiter", self.job_id)
        while not self.done:
            yield from self._arrived()
            try:
                self._bell.get(timeout=None if deadline is None else max(deadline - time.monotonic(), 0))
            except Empty:
                raise TimeoutError(f"Job {self.job_id} is still running.") from None
        if self._trace:
            self._trace("wake", "the job failed" if self._failure else "the job succeeded", self.job_id)
        if failure := self._failure:
            self._results.clear()
            kind = JobCancelledError if failure.cancelled else JobFailedError
            raise kind(failure.message) from _cause(failure.cause)
        yield from self._arrived()

    def _arrived(self) -> Iterator[tuple[int, list[bytes]]]:
        while self._results:
            if self._trace:
                self._trace("merge", f"result {self._results[0][0]} goes to the action", self.job_id)
            yield self._results.popleft()


def _cause(failure: ExceptionFailure | None) -> BaseException | None:
    if failure is None:
        return None
    from emberline.executor.failures import rebuild

    return rebuild(failure)
