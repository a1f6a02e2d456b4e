"""Opens the splits of a partition for a format's reader, and names the file in whatever goes wrong."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from typing import IO, TYPE_CHECKING, Any

from emberline.config.files import IGNORE_CORRUPT, IGNORE_MISSING
from emberline.errors import InputError, TaskAbortError
from emberline.filesystems import filesystem_of, is_local, uri
from emberline.formats.blocks import BLOCK_BYTES, FormatError, sliced
from emberline.records.batch import Batch, batch_of

if TYPE_CHECKING:
    from emberline.config.setting import Setting, Settings
    from emberline.events.values import TaskMetrics
    from emberline.formats.splits import Split

_FIRST_READ_BYTES = 16 << 10
_REMOTE_READ_BYTES = 8 << 20


class InputFile:
    """The file of one split. Its streams are independent, and may run past the split to finish a record."""

    def __init__(self, file: IO[bytes], split: Split, metrics: TaskMetrics) -> None:
        self.split = split
        self._file = file
        self._metrics = metrics
        self._counted_to = split.start

    def blocks(self, start: int = 0, end: int | None = None) -> Iterator[bytes]:
        """The bytes from `start` up to `end`, or up to the end that the file had when it was listed."""
        end = self.split.size if end is None else end
        largest = BLOCK_BYTES if is_local(self.split.path) else _REMOTE_READ_BYTES
        # Many streams are wanted only for a header or for the rest of a line, so reads start small.
        step = _FIRST_READ_BYTES
        while start < end:
            data = self.read(start, min(step, end - start))
            start += len(data)
            step = min(step * 4, largest)
            yield from sliced([data])

    def read(self, start: int, count: int) -> bytes:
        self._file.seek(start)
        data = self._file.read(count)
        if len(data) < count:
            raise FormatError(f"is shorter than the {self.split.size} bytes that it had when it was listed")
        reached = max(self._counted_to, min(start + count, self.split.end))
        self._metrics.input_bytes += reached - self._counted_to
        self._counted_to = reached
        return data


Reader = Callable[[InputFile], Iterable[Sequence[Any]]]
"""Gives the records of a file's split. Bad bytes are a FormatError."""


class VanishedInputError(InputError, TaskAbortError):
    """Not retried: a retry that happened to land on the driver's host would hide that the others cannot see it."""


def read_splits(reader: Reader, splits: Iterable[Split], settings: Settings, metrics: TaskMetrics) -> Iterator[Batch]:
    for split in splits:
        try:
            with closing(filesystem_of(split.path, settings).open(split.path)) as file:
                for batch in filter(None, map(batch_of, reader(InputFile(file, split, metrics)))):
                    try:
                        yield batch
                    finally:  # by now its reader has counted the lines of a block of text
                        metrics.input_records += len(batch)
        except FileNotFoundError:
            _fail_unless(IGNORE_MISSING, settings, _vanished(split.path), VanishedInputError)
        except FormatError as error:
            _fail_unless(IGNORE_CORRUPT, settings, f"The input {shown(uri(split.path))} {error}.")
        except OSError as error:
            raise InputError(f"Cannot read the input {shown(uri(split.path))}: {error.strerror or error}.") from error


def shown(text: str) -> str:
    """Without the passwords and signatures of the addresses in it."""
    from emberline.events.redaction import redact_urls

    return redact_urls(text)


def warn(problem: str, excuse: Setting[bool]) -> None:
    import logging

    logging.getLogger("emberline.formats").warning("Going on, because %s is set: %s", excuse.key, shown(problem))


def _fail_unless(excuse: Setting[bool], settings: Settings, problem: str, kind: type[InputError] = InputError) -> None:
    if not settings[excuse]:
        raise kind(problem) from None
    warn(problem, excuse)


def _vanished(path: str) -> str:
    problem = f"The input {shown(uri(path))} was there when the driver listed it, but this task cannot find it."
    if not is_local(path):
        return problem + " It has been deleted or moved since."
    return problem + (
        " Either it has been deleted since, or only the driver's host can see it. On a cluster, keep inputs on a "
        "shared file system or in S3, or ship a small one with addFile."
    )
