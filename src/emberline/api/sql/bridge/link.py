"""The client's connection to its server, which gets each query ready before it sends it."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING, Any

from emberline.api.sql import client
from emberline.api.sql.bridge import plans
from emberline.api.sql.bridge.inputs import Views
from emberline.errors import PySparkRuntimeError

if TYPE_CHECKING:
    from emberline.api.sql.bridge.sail import Sail

core = client.load("sql.connect.client.core")


class Link(core.SparkConnectClient):  # type: ignore[name-defined,misc]
    """To a remote server."""

    def __init__(self, connection: Any, **options: Any) -> None:
        super().__init__(connection, **options)
        self.views = Views()

    def set_in_sail(self, option: str, value: int) -> None:
        """Sets one of the options of DataFusion, which Sail is built on."""
        command = core.pb2.Command()
        command.sql_command.input.sql.query = f"SET datafusion.execution.{option} = {value}"
        self.execute_command(command)

    def _execute_and_fetch_as_iterator(self, request: Any, *args: Any, **kwargs: Any) -> Iterator[Any]:
        needs = self.views.needs_of(plan := request.plan)
        if reads_rows := plans.reads_rows(plan, needs.words):
            for each in needs.inputs:
                each.write()
        with self._running(plan, needs.words) if reads_rows else nullcontext():
            yield from super()._execute_and_fetch_as_iterator(request, *args, **kwargs)
        self.views.note(plan, needs)

    @contextmanager
    def _running(self, plan: plans.Message, words: set[str]) -> Iterator[None]:
        yield

    def _get_plan_compression_threshold_and_algorithm(self) -> tuple[int, str]:
        return -1, "NONE"  # a plan has to be read on its way

    def _cleanup_ml_cache(self) -> None:
        """The client would ask this of the server at exit."""


class LocalLink(Link):
    """To the driver's own Sail.

    Spark's results keep the order of their input. Sail's do so only on one core, so a query that shows it gets one.
    """

    def __init__(self, sail: Sail, cores: int, keep_order: bool) -> None:
        super().__init__(_SocketChannel(sail.socket_path), use_reattachable_execute=False)
        self.set_retry_policies([])  # nothing is lost on a Unix socket, and a Sail that has died stays dead
        self._sail, self._cores, self._keep_order = sail, cores, keep_order
        self._lock = threading.RLock()
        self._cores_set = self._ordered_queries = 0

    @contextmanager
    def _running(self, plan: plans.Message, words: set[str]) -> Iterator[None]:
        is_ordered = self._keep_order and plans.shows_order(plan, words)
        try:
            with self._lock:
                self._ordered_queries += is_ordered
                if (cores := 1 if self._ordered_queries else self._cores) != self._cores_set:
                    self.set_in_sail("target_partitions", cores)
                    self._cores_set = cores
            yield
        finally:
            with self._lock:
                self._ordered_queries -= is_ordered

    def _handle_error(self, error: Exception) -> Any:
        is_gone = isinstance(error, core.grpc.RpcError) and error.code().name == "UNAVAILABLE"
        if is_gone and (code := self._sail.exit_code()) is not None:
            raise PySparkRuntimeError(
                f"Sail, which runs the DataFrames, has ended with status {code}. If that is -9, the machine may have "
                "run out of memory; otherwise see what it printed. Stop the session, and start a new one."
            ) from None
        return super()._handle_error(error)


class _SocketChannel(core.ChannelBuilder):  # type: ignore[name-defined,misc]
    host = "localhost"
    token = None

    def __init__(self, path: str) -> None:
        super().__init__([("grpc.default_authority", "localhost"), ("grpc.min_reconnect_backoff_ms", 300_000)])
        self._path = path

    def toChannel(self) -> Any:
        from urllib.parse import quote

        return self._insecure_channel(f"unix:{quote(self._path)}")
