"""A task's way to map outputs.

A read yields every frame of every map in map order, or raises `FetchFailedError`; it never ends early. This host's
files are read directly. Other hosts' are requested a window at a time, with one request to each host, and all those
hosts send at once. A frame stays in its socket until its turn comes, so the reader holds one batch for each host.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING, Protocol

from emberline.config.storage import MAX_IN_FLIGHT, SHUFFLE_COMPRESS
from emberline.errors import DamagedDataError, FetchFailedError
from emberline.shuffle.files import MapOutputWriter
from emberline.shuffle.status import MapStatus, OutputIndex
from emberline.storage.files import read_bucket
from emberline.storage.folder import HostFolder, map_file
from emberline.storage.frames import compression_wanted, unseal
from emberline.storage.requests import ReadFiles
from emberline.storage.streams import Incoming

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from emberline.config.setting import Settings
    from emberline.events.values import TaskMetrics
    from emberline.rpc import Address
    from emberline.storage.client import Client

    Output = tuple[int, MapStatus, int]  # a map's index and status, and its bytes for one reducer

_MAX_HOSTS_IN_FLIGHT = 32  # each takes a descriptor and a socket's buffer
_COPIES_AT_ONCE = 4


class ShuffleMaster(Protocol):
    def map_statuses(self, shuffle_id: int) -> Sequence[MapStatus | None]: ...
    def agent_address(self, host: str) -> Address | None: ...


class Shuffles:
    """What an executor keeps between tasks. What it learned from the driver holds until the epoch rises."""

    def __init__(
        self, executor_id: str, host: str, folder: HostFolder, settings: Settings, master: ShuffleMaster, client: Client
    ) -> None:
        self.executor_id = executor_id
        self.host = host
        self.folder = folder
        self.client = client
        self.compress = compression_wanted(settings, SHUFFLE_COMPRESS)
        self.max_in_flight_bytes = settings[MAX_IN_FLIGHT]
        self._master = master
        self._copiers: Executor | None = None
        self._epoch = -1
        self._statuses: dict[int, OutputIndex] = {}
        self._addresses: dict[str, Address] = {}

    def for_task(self, task_id: int, partition: int, epoch: int, metrics: TaskMetrics) -> ShuffleAccess:
        self._catch_up(epoch)
        return ShuffleAccess(self, task_id, partition, metrics)

    def learn(self, shuffle_id: int, statuses: Sequence[MapStatus], epoch: int) -> None:
        """Takes a complete table that the driver has sent unasked."""
        self._catch_up(epoch)
        self._statuses[shuffle_id] = OutputIndex(statuses)

    def forget(self, shuffle_id: int) -> None:
        self._statuses.pop(shuffle_id, None)

    def adopt(self, shuffle_id: int, map_index: int, status: MapStatus, done: Callable[[MapStatus], object]) -> None:
        """Starts to copy a map output to this host. If that works, another thread calls `done` with its new status."""
        from concurrent.futures import ThreadPoolExecutor

        from emberline.shuffle.migration import copy_here

        def copy() -> None:
            if moved := copy_here(self, shuffle_id, map_index, status):
                done(moved)

        self._copiers = self._copiers or ThreadPoolExecutor(_COPIES_AT_ONCE, "emberline-migration")
        self._copiers.submit(copy)

    def outputs(self, shuffle_id: int, reducer: int) -> list[Output]:
        if (known := self._statuses.get(shuffle_id)) is not None:
            return known.of(reducer)
        table = self._master.map_statuses(shuffle_id)
        present = [status for status in table if status is not None]
        if len(present) < len(table):
            message = f"Shuffle {shuffle_id} lacks the output of map {table.index(None)}."
            raise FetchFailedError(message, shuffle_id, reducer=reducer)
        known = self._statuses[shuffle_id] = OutputIndex(present)
        return known.of(reducer)

    def address_of(self, host: str) -> Address:
        address = self._addresses.get(host) or self._master.agent_address(host)
        if address is None:
            raise ConnectionError("it has left the cluster")
        self._addresses[host] = address
        return address

    def _catch_up(self, epoch: int) -> None:
        if epoch > self._epoch:
            self._statuses.clear()
            self._addresses.clear()
            self._epoch = epoch


class ShuffleAccess:
    """One task's writes and reads. `fetch_failure` stays set even if user code swallows the error."""

    def __init__(self, shuffles: Shuffles, task_id: int, partition: int, metrics: TaskMetrics) -> None:
        self.fetch_failure: FetchFailedError | None = None
        self._shuffles = shuffles
        self._task_id = task_id
        self._partition = partition
        self._metrics = metrics
        self._writers: list[MapOutputWriter] = []
        self._reads: list[Generator[bytes, None, None]] = []

    def writer(self, shuffle_id: int, num_reducers: int) -> MapOutputWriter:
        shuffles = self._shuffles
        file = map_file(shuffle_id, self._partition, self._task_id)
        origin = shuffles.executor_id, shuffles.host, self._task_id
        self._writers.append(
            MapOutputWriter(shuffles.folder, file, origin, num_reducers, shuffles.compress, self._metrics)
        )
        return self._writers[-1]

    def read(self, shuffle_id: int, reducer: int) -> Iterator[bytes]:
        """The reducer's frames, in map order and then in written order."""
        self._reads.append(self._read(shuffle_id, reducer))
        return self._reads[-1]

    def count(self, shuffle_id: int, reducer: int) -> int:
        """How many records the reducer's frames hold. Each says so, and need not be decoded."""
        before = self._metrics.shuffle_read_records
        for _ in self.read(shuffle_id, reducer):
            pass
        return self._metrics.shuffle_read_records - before

    def size(self, shuffle_id: int, reducer: int) -> int:
        """Roughly how many bytes `read` will yield. It is 0 only if there are none."""
        return sum(size for _, _, size in self._outputs(shuffle_id, reducer))

    def close(self) -> None:
        """Removes uncommitted output, and lets go of the files and connections of unfinished reads."""
        while self._writers:
            self._writers.pop().abort()
        while self._reads:
            with suppress(ValueError):  # a thread that the task left behind is inside it
                self._reads.pop().close()

    def _outputs(self, shuffle_id: int, reducer: int) -> list[Output]:
        try:
            return self._shuffles.outputs(shuffle_id, reducer)
        except FetchFailedError as error:
            self.fetch_failure = self.fetch_failure or error
            raise

    def _read(self, shuffle_id: int, reducer: int) -> Generator[bytes, None, None]:
        for window in self._windows(self._outputs(shuffle_id, reducer)):
            with ExitStack() as exchanges:
                streams = self._request(shuffle_id, reducer, window, exchanges)
                for output in window:
                    try:
                        if stream := streams.get(output[1].host):
                            yield from self._remote_frames(stream)
                        else:
                            yield from self._local_frames(shuffle_id, reducer, output)
                    except (DamagedDataError, OSError) as error:
                        raise self._failure(shuffle_id, reducer, output, error) from None

    def _windows(self, outputs: list[Output]) -> Iterator[list[Output]]:
        """Runs of outputs whose remote part is within the limits, or is a single output."""
        here, limit = self._shuffles.host, self._shuffles.max_in_flight_bytes
        window: list[Output] = []
        hosts: set[str] = set()
        in_flight = 0
        for index, status, size in outputs:
            if status.host != here:
                too_many = len(hosts) == _MAX_HOSTS_IN_FLIGHT and status.host not in hosts
                if too_many or (in_flight and in_flight + size > limit):
                    yield window
                    window, hosts, in_flight = [], set(), 0
                hosts.add(status.host)
                in_flight += size
            window.append((index, status, size))
        if window:
            yield window

    def _request(self, shuffle_id: int, reducer: int, window: list[Output], stack: ExitStack) -> dict[str, Incoming]:
        by_host: dict[str, list[Output]] = {}
        for output in window:
            if output[1].host != self._shuffles.host:
                by_host.setdefault(output[1].host, []).append(output)
        client = self._shuffles.client
        streams = {}
        for host, outputs in by_host.items():
            request = ReadFiles([map_file(shuffle_id, index, status.task_id) for index, status, _ in outputs], reducer)
            started = time.perf_counter()
            try:
                exchange = client.exchange(self._shuffles.address_of(host), request, client.patient_timeout_s)
                streams[host] = Incoming(stack.enter_context(exchange))
            except OSError as error:
                raise self._failure(shuffle_id, reducer, outputs[0], error) from None
            finally:
                self._metrics.shuffle_fetch_wait_s += time.perf_counter() - started
        return streams

    def _local_frames(self, shuffle_id: int, reducer: int, output: Output) -> Iterator[bytes]:
        metrics = self._metrics
        metrics.shuffle_local_blocks += 1
        for frame in read_bucket(self._shuffles.folder, map_file(shuffle_id, output[0], output[1].task_id), reducer):
            metrics.shuffle_local_bytes += len(frame[0])
            metrics.shuffle_read_records += frame[1]
            yield unseal(frame)

    def _remote_frames(self, stream: Incoming) -> Iterator[bytes]:
        metrics = self._metrics
        metrics.shuffle_remote_blocks += 1
        started = time.perf_counter()
        for frame in stream.next_file():
            metrics.shuffle_fetch_wait_s += time.perf_counter() - started
            metrics.shuffle_remote_bytes += len(frame[0])
            metrics.shuffle_read_records += frame[1]
            yield unseal(frame)
            started = time.perf_counter()

    def _failure(self, shuffle_id: int, reducer: int, output: Output, error: Exception) -> FetchFailedError:
        index, status, _ = output
        why = str(error) if isinstance(error, DamagedDataError) else f"the host does not answer ({error})"
        name = map_file(shuffle_id, index, status.task_id)[1]
        message = f"Reducer {reducer} could not read {name} from {status.host}: {why}."
        failure = FetchFailedError(message, shuffle_id, index, reducer, status.executor_id)
        self.fetch_failure = self.fetch_failure or failure
        self._shuffles.forget(shuffle_id)  # the output may only have moved
        return failure
