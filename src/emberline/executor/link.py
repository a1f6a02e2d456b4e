"""An executor's end of its connections to the driver."""

from __future__ import annotations

import threading
from collections.abc import Iterator, Sequence
from typing import Any

from emberline import rpc
from emberline.errors import EmberlineError
from emberline.events.values import BlockStatus
from emberline.executor.messages import BlockReport, ExecutorHello, Line, Question, Refusal
from emberline.shuffle.status import MapStatus
from emberline.storage.master import Node

_READ_BYTES = 256 * 1024


class Refused(EmberlineError):
    """The driver would not answer."""

    def __init__(self, reason: str, killed: bool = False) -> None:
        super().__init__(reason)
        self.killed = killed


class DriverLink:
    """Also the master that the block manager and the shuffle reader consult. Any thread may ask and tell."""

    def __init__(self, driver: rpc.Address, credentials: rpc.Credentials, timeout_s: float) -> None:
        self._driver = driver
        self._credentials = credentials
        self._timeout_s = timeout_s
        self._asking = threading.Lock()
        self._lines: dict[Line, rpc.Connection] = {}

    def register(self, node: Node, memory_bytes: int) -> None:
        self._introduction = node, memory_bytes
        self._open("orders")
        self.tell = self._open("tasks").send

    def messages(self, line: Line) -> Iterator[Any]:
        """Until the driver goes. A launch, with its plan, usually takes one system call."""
        receive_into = self._lines[line].socket.recv_into
        decoder = rpc.Decoder()
        buffer = memoryview(bytearray(_READ_BYTES))
        while length := receive_into(buffer):
            yield from decoder.feed(buffer[:length])

    def ask(self, question: Question) -> Any:
        with self._asking:
            connection = self._lines.get("questions") or self._open("questions")
            try:
                connection.send(question)
                answer = connection.receive()
            except BaseException:  # such as the user's own alarm: the answer must not go to the next question
                self._lines.pop("questions").close()
                raise
        if isinstance(answer, Refusal):
            raise Refused(answer.reason, answer.killed)
        return answer

    def locations(self, block: str) -> Sequence[Node]:
        nodes: Sequence[Node] = self.ask(Question("locations", (block,)))
        return nodes

    def peers(self) -> Sequence[Node]:
        nodes: Sequence[Node] = self.ask(Question("peers", ()))
        return nodes

    def report(self, statuses: Sequence[BlockStatus]) -> None:
        self.tell(BlockReport(list(statuses)))

    def map_statuses(self, shuffle_id: int) -> Sequence[MapStatus | None]:
        statuses: Sequence[MapStatus | None] = self.ask(Question("map_statuses", (shuffle_id,)))
        return statuses

    def agent_address(self, host: str) -> rpc.Address | None:
        address: rpc.Address | None = self.ask(Question("agent_address", (host,)))
        return address

    def read_file(self, number: int, offset: int) -> bytes:
        chunk: bytes = self.ask(Question("file", (number, offset)))
        return chunk

    def module(self, name: str) -> dict[str, bytes] | None:
        if not hasattr(self, "tell"):  # an import during start-up, before there is anyone to ask
            return None
        files: dict[str, bytes] | None = self.ask(Question("module", (name,)))
        return files

    def close(self) -> None:
        for connection in list(self._lines.values()):
            connection.close()

    def _open(self, line: Line) -> rpc.Connection:
        connection = self._lines[line] = rpc.connect(self._driver, self._credentials, self._timeout_s)
        connection.send(ExecutorHello(line, *self._introduction))
        return connection
