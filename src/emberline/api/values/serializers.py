"""PySpark's serializers, with its wire format: each frame is a big-endian 32-bit length and then the bytes.

They work on their own. A context accepts one, but the engine always chooses its own encoding for records.
"""

from __future__ import annotations

import io
import marshal
import pickle
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, islice
from typing import IO, Any

_NULL = -5  # in place of a length


def read_int(stream: IO[bytes]) -> int:
    return int.from_bytes(_read_exactly(stream, 4), signed=True)


def read_long(stream: IO[bytes]) -> int:
    return int.from_bytes(_read_exactly(stream, 8), signed=True)


def write_int(value: int, stream: IO[bytes]) -> None:
    stream.write(value.to_bytes(4, signed=True))


def write_long(value: int, stream: IO[bytes]) -> None:
    stream.write(value.to_bytes(8, signed=True))


def write_with_length(obj: bytes, stream: IO[bytes]) -> None:
    write_int(len(obj), stream)
    stream.write(obj)


def _read_exactly(stream: IO[bytes], size: int) -> bytes:
    data = stream.read(size)
    if len(data) < size:
        raise EOFError(f"The stream ended {size - len(data)} bytes early.")
    return data


def _frames(stream: IO[bytes]) -> Iterator[bytes | None]:
    """Ends at the stream's end, or at a negative length, which marks the end of a section."""
    while header := stream.read(4):
        length = int.from_bytes(header + _read_exactly(stream, 4 - len(header)), signed=True)
        if length < 0 and length != _NULL:
            return
        yield None if length == _NULL else _read_exactly(stream, length)


class Serializer:
    """Writes objects to a stream and reads them back. Serializers of one class with equal fields are equal."""

    def dump_stream(self, iterator: Iterable[Any], stream: IO[bytes]) -> None:
        raise NotImplementedError

    def load_stream(self, stream: IO[bytes]) -> Iterator[Any]:
        raise NotImplementedError

    def dumps(self, obj: Any) -> bytes:
        raise NotImplementedError

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __hash__(self) -> int:
        return hash(type(self))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(repr(field) for field in vars(self).values() if field is not None)})"


class FramedSerializer(Serializer):
    """One frame for each object. A subclass supplies `dumps` and `loads`."""

    def dump_stream(self, iterator: Iterable[Any], stream: IO[bytes]) -> None:
        for item in iterator:
            write_with_length(self.dumps(item), stream)

    def load_stream(self, stream: IO[bytes]) -> Iterator[Any]:
        return (None if frame is None else self.loads(frame) for frame in _frames(stream))

    def loads(self, obj: bytes) -> Any:
        raise NotImplementedError


class NoOpSerializer(FramedSerializer):
    """For objects that are bytes already."""

    def dumps(self, obj: bytes) -> bytes:
        return obj

    def loads(self, obj: bytes) -> bytes:
        return obj


class MarshalSerializer(FramedSerializer):
    """Built-in types only."""

    def dumps(self, obj: Any) -> bytes:
        return marshal.dumps(obj)

    def loads(self, obj: bytes) -> Any:
        return marshal.loads(obj)


class PickleSerializer(FramedSerializer):
    """Whatever the standard library can pickle."""

    def dumps(self, obj: Any) -> bytes:
        return pickle.dumps(obj, pickle.HIGHEST_PROTOCOL)

    def loads(self, obj: bytes, encoding: str = "bytes") -> Any:
        return pickle.loads(obj, encoding=encoding)


class CloudPickleSerializer(FramedSerializer):
    """Lambdas and local classes too. `allowed_names` limits what `loads` may import to those (module, name) pairs."""

    allowed_names: Collection[tuple[str, str]] | None = None

    def __init__(self, allowed_names: Collection[tuple[str, str]] | None = None) -> None:
        self.allowed_names = allowed_names

    def dumps(self, obj: Any) -> bytes:
        import cloudpickle

        try:
            return bytes(cloudpickle.dumps(obj, pickle.HIGHEST_PROTOCOL))
        except (TypeError, AttributeError) as error:
            raise pickle.PicklingError(f"Could not serialize object: {error}") from error

    def loads(self, obj: bytes, encoding: str = "bytes") -> Any:
        unpickler = _Unpickler(io.BytesIO(obj), encoding=encoding)
        unpickler.allowed_names = self.allowed_names
        return unpickler.load()


CPickleSerializer = CloudPickleSerializer


class _Unpickler(pickle.Unpickler):
    allowed_names: Collection[tuple[str, str]] | None = None

    def find_class(self, module: str, name: str) -> Any:
        if self.allowed_names is not None and (module, name) not in self.allowed_names:
            raise pickle.UnpicklingError(f"{module}.{name} is not among the serializer's allowed names.")
        return super().find_class(module, name)


class CompressedSerializer(FramedSerializer):
    """Another serializer's frames, deflated."""

    def __init__(self, serializer: FramedSerializer) -> None:
        self.serializer = serializer

    def dumps(self, obj: Any) -> bytes:
        import zlib

        return zlib.compress(self.serializer.dumps(obj), 1)

    def loads(self, obj: bytes) -> Any:
        import zlib

        return self.serializer.loads(zlib.decompress(obj))


class BatchedSerializer(Serializer):
    """Hands objects to another serializer in lists of `batchSize`."""

    UNLIMITED_BATCH_SIZE = -1
    UNKNOWN_BATCH_SIZE = 0

    def __init__(self, serializer: Serializer, batchSize: int = UNLIMITED_BATCH_SIZE) -> None:
        self.serializer = serializer
        self.batchSize = batchSize

    def dump_stream(self, iterator: Iterable[Any], stream: IO[bytes]) -> None:
        items, size = iter(iterator), self.batchSize if self.batchSize > 0 else None
        self.serializer.dump_stream(iter(lambda: list(islice(items, size)), []), stream)

    def load_stream(self, stream: IO[bytes]) -> Iterator[Any]:
        return chain.from_iterable(self.serializer.load_stream(stream))


class AutoBatchedSerializer(BatchedSerializer):
    """Sizes each batch from the one before, aiming at frames of `bestSize` bytes."""

    def __init__(self, serializer: Serializer, bestSize: int = 1 << 16) -> None:
        super().__init__(serializer, self.UNKNOWN_BATCH_SIZE)
        self.bestSize = bestSize

    def dump_stream(self, iterator: Iterable[Any], stream: IO[bytes]) -> None:
        items, size = iter(iterator), 1
        while batch := list(islice(items, size)):
            frame = self.serializer.dumps(batch)
            write_with_length(frame, stream)
            size = max(1, min(2 * size, size * self.bestSize // max(len(frame), 1)))

    def __repr__(self) -> str:
        return f"AutoBatchedSerializer({self.serializer!r})"


class UTF8Deserializer(Serializer):
    """Reads frames of text: as `str`, or as `bytes` without `use_unicode`."""

    def __init__(self, use_unicode: bool = True) -> None:
        self.use_unicode = use_unicode

    def loads(self, stream: IO[bytes]) -> str | bytes | None:
        for text in self.load_stream(stream):
            return text
        raise EOFError("The stream has no more frames.")

    def load_stream(self, stream: IO[bytes]) -> Iterator[str | bytes | None]:
        return (frame.decode() if self.use_unicode and frame is not None else frame for frame in _frames(stream))
