"""The driver's one event loop.

It sleeps until a socket is ready, a timer is due or another thread posts work, and it never blocks on anything else.
Only `post` and `stop` may be used from other threads. `post` takes no lock, so a finalizer may call it.
"""

from __future__ import annotations

import contextlib
import heapq
import itertools
import selectors
import socket
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import Any

from emberline import rpc

_READ_BYTES = 1 << 20
_COPY_BELOW_BYTES = 64 * 1024
_LAZY_FLUSH_S = 0.05
_MAX_SLEEP_S = 3600.0
_NEVER = float("inf")


class Loop:
    """`next_deadline` and `on_deadline` are a timer that its owner may move at will. `on_crash` gets what escapes."""

    def __init__(
        self,
        next_deadline: Callable[[], float | None],
        on_deadline: Callable[[], None],
        on_crash: Callable[[Exception], None],
    ) -> None:
        self._next_deadline = next_deadline
        self._on_deadline = on_deadline
        self._on_crash = on_crash
        self._clock_offset = time.time() - time.monotonic()
        self._inbox: deque[tuple[Callable[..., object], tuple[Any, ...]]] = deque()
        self._timers: list[tuple[float, int, Callable[[], object]]] = []
        self._timer_numbers = itertools.count()
        self._lazy: set[Channel] = set()
        self._running = True
        self.selector = selectors.DefaultSelector()
        self.buffer = memoryview(bytearray(_READ_BYTES))
        self._woken, self._wake = socket.socketpair()
        self._wake.setblocking(False)
        self.selector.register(self._woken, selectors.EVENT_READ, self._run_posted)
        self.thread = threading.Thread(target=self._run, name="emberline-scheduler", daemon=True)

    def now(self) -> float:
        """Seconds since the epoch, but never stepping when the wall clock is set."""
        return time.monotonic() + self._clock_offset

    def post(self, work: Callable[..., object], *arguments: Any) -> None:
        if self._running:
            self._inbox.append((work, arguments))
            with contextlib.suppress(OSError):  # full, so it will wake anyway; or closed
                self._wake.send(b"\0")

    def call_later(self, delay_s: float, work: Callable[[], object]) -> None:
        heapq.heappush(self._timers, (self.now() + delay_s, next(self._timer_numbers), work))

    def flush_later(self, channel: Channel) -> None:
        if not self._lazy:
            self.call_later(_LAZY_FLUSH_S, self._flush_lazy)
        self._lazy.add(channel)

    def stop(self) -> None:
        """Finishes the work posted so far. Connections stay open until `close`."""
        self.post(setattr, self, "_running", False)
        if self.thread.is_alive() and self.thread is not threading.current_thread():
            self.thread.join()
        self._running = False

    def close(self) -> None:
        for key in list(self.selector.get_map().values()):
            if isinstance(key.fileobj, socket.socket):
                key.fileobj.close()
        self.selector.close()
        self._wake.close()
        self._inbox.clear()
        self._timers.clear()

    def _run(self) -> None:
        while self._running:
            try:
                self._turn()
            except Exception as error:
                self._on_crash(error)

    def _turn(self) -> None:
        deadline = self._next_deadline()
        wake_at = min(deadline or _NEVER, self._timers[0][0] if self._timers else _NEVER)
        for key, events in self.selector.select(min(wake_at - self.now(), _MAX_SLEEP_S)):
            key.data(events)
        if self._running and wake_at <= (now := self.now()):  # after the sockets: waiting heartbeats come first
            while self._timers and self._timers[0][0] <= now:
                heapq.heappop(self._timers)[2]()
            if deadline is not None and deadline <= now:
                self._on_deadline()

    def _run_posted(self, _: int) -> None:
        self._woken.recv_into(self.buffer)
        while self._inbox and self._running:
            work, arguments = self._inbox.popleft()
            try:
                work(*arguments)
            except Exception as error:
                self._on_crash(error)

    def _flush_lazy(self) -> None:
        channels, self._lazy = self._lazy, set()
        for channel in channels:
            channel.flush()


class Channel:
    """An authenticated connection on the loop. What the peer is slow to take waits here.

    `on_close` is called from a read only, so sending never calls back into its caller.
    """

    def __init__(
        self,
        loop: Loop,
        connection: rpc.Connection,
        on_message: Callable[[Any], None],
        on_close: Callable[[], None],
    ) -> None:
        self._loop = loop
        self._socket = connection.socket
        self._on_message = on_message
        self._on_close = on_close
        self._decoder = rpc.Decoder()
        self._outbox: deque[bytes | memoryview] = deque()
        self._backed_up = False
        self.closed = False
        self._socket.setblocking(False)
        loop.selector.register(self._socket, selectors.EVENT_READ, self._on_ready)

    def send(self, message: object) -> None:
        self.queue(message)
        if not self._backed_up:
            self.flush()

    def send_soon(self, message: object) -> None:
        """For housekeeping: it goes with the next message, or shortly, and so rarely wakes the peer by itself."""
        self.queue(message)
        self._loop.flush_later(self)

    def queue(self, message: object) -> None:
        """It goes with the next message."""
        if self.closed:
            return
        data, outbox = rpc.encode(message), self._outbox
        if outbox and len(outbox[-1]) + len(data) < _COPY_BELOW_BYTES:
            data = bytes(outbox.pop()) + data
        outbox.append(data)

    def flush(self) -> None:
        outbox = self._outbox
        try:
            while outbox:
                sent = self._socket.send(outbox[0])
                if sent < len(data := outbox.popleft()):
                    outbox.appendleft(memoryview(data)[sent:])
        except BlockingIOError:
            pass
        except OSError:  # the peer has gone, which the next read will show
            outbox.clear()
        if self._backed_up != bool(outbox) and not self.closed:
            self._backed_up = bool(outbox)
            events = selectors.EVENT_READ | (selectors.EVENT_WRITE if outbox else 0)
            self._loop.selector.modify(self._socket, events, self._on_ready)

    def read(self) -> bool:
        """Handles what has arrived, and says whether there may be more."""
        buffer = self._loop.buffer
        try:
            length = self._socket.recv_into(buffer)
            messages = self._decoder.feed(buffer[:length])
        except BlockingIOError:
            return False
        except OSError:
            length, messages = 0, []
        for message in messages:
            if not self.closed:
                self._on_message(message)
        if not length and not self.closed:
            self.close()
            self._on_close()
        return not self.closed

    def close(self) -> None:
        if not self.closed:
            self.closed = True
            self._outbox.clear()
            self._loop.selector.unregister(self._socket)
            self._socket.close()

    def _on_ready(self, events: int) -> None:
        if events & selectors.EVENT_WRITE:
            self.flush()
        if events & selectors.EVENT_READ:
            self.read()
