"""Sends a partition through an outside command, one line for each record."""

from __future__ import annotations

import os
import selectors
import shlex
import subprocess
from collections.abc import Iterator, Mapping
from typing import ClassVar

from emberline.errors import PySparkRuntimeError
from emberline.fusion.steps import Map
from emberline.lineage.flow import Flow, Operator

_BLOCK = 1 << 16


class Pipe(Operator, frozen=True):
    takes_all: ClassVar[bool] = False
    command: str
    env: Mapping[str, str]
    check: bool

    def __str__(self) -> str:
        return f"Pipe({self.command!r})"  # the environment may hold secrets

    def apply(self, flow: Flow) -> Iterator[str]:
        process = subprocess.Popen(
            shlex.split(self.command), env=self.env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
        )
        flow.task.on_completion(lambda: _end(process))  # the task may fail, or stop reading early
        rest = b""
        for block in _exchange(process, _input_blocks(flow)):
            *lines, rest = (rest + block).split(b"\n")
            yield from map(bytes.decode, lines)
        if rest:
            yield rest.decode()
        if process.wait() and self.check:
            raise PySparkRuntimeError(
                f"The piped command {self.command!r} exited with status {process.returncode}.",
                errorClass="PIPE_FUNCTION_EXITED",
            )


def _input_blocks(flow: Flow) -> Iterator[bytes]:
    for batch in flow.then([Map(str)]).batches():  # as each record arrives: a generator may go on to change it
        yield "".join([line.rstrip("\n") + "\n" for line in batch]).encode()


def _exchange(process: subprocess.Popen[bytes], blocks: Iterator[bytes]) -> Iterator[bytes]:
    """Writes and reads by turns on one thread, so that neither pipe can fill up, and errors upstream fail the task."""
    assert process.stdin is not None
    assert process.stdout is not None
    os.set_blocking(process.stdin.fileno(), False)
    pending = memoryview(b"")
    with selectors.DefaultSelector() as selector:
        selector.register(process.stdin, selectors.EVENT_WRITE)
        selector.register(process.stdout, selectors.EVENT_READ)
        while selector.get_map():
            for key, _ in selector.select():
                if key.fileobj is process.stdout:
                    if block := os.read(key.fd, _BLOCK):
                        yield block
                    else:
                        selector.unregister(process.stdout)
                    continue
                pending = pending or memoryview(next(blocks, b""))
                written = _write(key.fd, pending) if pending else None
                if written is None:
                    selector.unregister(process.stdin)
                    process.stdin.close()
                else:
                    pending = pending[written:]


def _write(descriptor: int, data: memoryview) -> int | None:
    """None if the command wants no more input, as `head` does."""
    try:
        return os.write(descriptor, data[:_BLOCK])
    except BlockingIOError:
        return 0
    except BrokenPipeError:
        return None


def _end(process: subprocess.Popen[bytes]) -> None:
    with process:
        process.kill()
