"""Hadoop's standard Writables, and the Python values that Spark turns them into and makes them from."""

from __future__ import annotations

import math
import reprlib
import struct
from collections.abc import Callable
from typing import Any, NamedTuple

from emberline.errors import TaskAbortError, UnsupportedError
from emberline.formats.blocks import Cursor, FormatError
from emberline.formats.encoding import Decoding

PACKAGE = "org.apache.hadoop.io."
_UTF8 = Decoding("utf-8", strict=False)


class Writable(NamedTuple):
    name: str
    holds: tuple[type, ...]
    read: Callable[[Cursor], Any]
    write: Callable[[Any], bytes]
    map_id: int | None = None  # how a MapWritable refers to it without naming it

    @property
    def java_class(self) -> str:
        return PACKAGE + self.name

    def decode(self, data: bytes) -> Any:
        return self.read(Cursor((data,)))

    def encode(self, value: Any) -> bytes:
        try:
            if isinstance(value, self.holds):
                return self.write(value)
        except (OverflowError, struct.error):
            pass
        raise TaskAbortError(
            f"Cannot save {reprlib.repr(value)} as {self.name}. A SequenceFile has one class for its keys and one for "
            "its values, taken from the first record unless saveAsHadoopFile is given keyClass and valueClass (such "
            f"as {PACKAGE}LongWritable). saveAsPickleFile keeps any mix of values."
        )


def writable_named(java_class: str) -> Writable:
    if java_class not in _BY_CLASS:
        known = ", ".join(writable.name for writable in _BY_CLASS.values())
        raise UnsupportedError(
            f"The class {java_class} cannot be read or written without a JVM. Those in {PACKAGE[:-1]} that can "
            f"are: {known}."
        )
    return _BY_CLASS[java_class]


def writable_for(value: object) -> Writable:
    """The class that Spark would choose."""
    if isinstance(value, int) and not -(2**31) <= value < 2**31:
        return LONG
    for writable in (NULL, BOOLEAN, INT, DOUBLE, TEXT, BYTES, MAP):
        if isinstance(value, writable.holds):
            return writable
    raise TaskAbortError(
        f"Cannot save {reprlib.repr(value)} in a SequenceFile: Hadoop has no readable Writable for a "
        f"{type(value).__name__}. Use None, bool, int, float, str, bytes or dicts of them, or use saveAsPickleFile."
    )


def as_java_text(value: object) -> str:
    """How Hadoop's text output spells a key or value."""
    if value is None:
        return "(null)"
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float):
        return _java_double(value)
    if isinstance(value, bytes | bytearray):
        return value.hex(" ")
    if isinstance(value, dict):
        return "{" + ", ".join(f"{as_java_text(key)}={as_java_text(item)}" for key, item in value.items()) + "}"
    return str(value)


def read_varint(cursor: Cursor) -> int:
    first = cursor.integer(1)
    if first >= -112:
        return first
    if first >= -120:
        return int.from_bytes(cursor.take(-112 - first))
    return ~int.from_bytes(cursor.take(-120 - first))


def varint(value: int) -> bytes:
    if -112 <= value <= 127:
        return value.to_bytes(1, signed=True)
    magnitude, base = (value, -112) if value >= 0 else (~value, -120)
    size = (magnitude.bit_length() + 7) // 8
    return (base - size).to_bytes(1, signed=True) + magnitude.to_bytes(size)


def _java_double(value: float) -> str:
    if not math.isfinite(value):
        return "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
    if value == 0 or 1e-3 <= abs(value) < 1e7:
        return repr(float(value))
    from decimal import Decimal

    digits, _, exponent = f"{Decimal(repr(float(value))).normalize():E}".partition("E")
    return f"{digits}{'' if '.' in digits else '.0'}E{int(exponent)}"


def _fixed(name: str, holds: tuple[type, ...], layout: str, map_id: int | None = None) -> Writable:
    packer = struct.Struct(">" + layout)
    return Writable(name, holds, lambda cursor: packer.unpack(cursor.take(packer.size))[0], packer.pack, map_id)


def _variable(name: str, size: int, map_id: int) -> Writable:
    def write(value: int) -> bytes:
        value.to_bytes(size, signed=True)  # raises if it does not fit
        return varint(value)

    return Writable(name, (int,), read_varint, write, map_id)


def _read_text(cursor: Cursor) -> str:
    return _UTF8.decode(cursor.take(read_varint(cursor)))


def _write_text(value: str) -> bytes:
    data = value.encode()
    return varint(len(data)) + data


def _read_bytes(cursor: Cursor) -> bytearray:
    return bytearray(cursor.take(cursor.integer()))


def _write_bytes(value: bytes) -> bytes:
    return len(value).to_bytes(4, signed=True) + value


def _read_map(cursor: Cursor) -> dict[Any, Any]:
    classes = dict(_BY_MAP_ID)
    for _ in range(cursor.integer(1)):
        map_id = cursor.integer(1)
        classes[map_id] = writable_named(cursor.take(cursor.integer(2)).decode(errors="replace"))

    def item() -> Any:
        if (map_id := cursor.integer(1)) not in classes:
            raise FormatError(f"holds a MapWritable with an entry of an unknown class, number {map_id}")
        return classes[map_id].read(cursor)

    def key() -> Any:
        found = item()
        return bytes(found) if isinstance(found, bytearray) else found

    return {key(): item() for _ in range(cursor.integer())}


def _write_map(value: dict[Any, Any]) -> bytes:
    declared: dict[str, int] = {}
    entries = []
    for pair in value.items():
        for item in pair:
            writable = writable_for(item)
            map_id = writable.map_id or declared.setdefault(writable.java_class, len(declared) + 1)
            entries += [map_id.to_bytes(1, signed=True), writable.encode(item)]
    names = [bytes([map_id]) + len(name).to_bytes(2) + name.encode() for name, map_id in declared.items()]
    return b"".join([bytes([len(names)]), *names, len(value).to_bytes(4), *entries])


NULL = Writable("NullWritable", (type(None),), lambda cursor: None, lambda value: b"", -119)
BOOLEAN = _fixed("BooleanWritable", (bool,), "?", -126)
INT = _fixed("IntWritable", (int,), "i", -123)
LONG = _fixed("LongWritable", (int,), "q", -122)
DOUBLE = _fixed("DoubleWritable", (float, int), "d")
TEXT = Writable("Text", (str,), _read_text, _write_text, -116)
BYTES = Writable("BytesWritable", (bytes, bytearray), _read_bytes, _write_bytes, -125)
MAP = Writable("MapWritable", (dict,), _read_map, _write_map, -121)
_BY_CLASS = {
    writable.java_class: writable
    for writable in (
        *(NULL, BOOLEAN, INT, LONG, DOUBLE, TEXT, BYTES, MAP),
        _fixed("ByteWritable", (int,), "b"),
        _fixed("ShortWritable", (int,), "h"),
        _fixed("FloatWritable", (float, int), "f", -124),
        _variable("VIntWritable", 4, -114),
        _variable("VLongWritable", 8, -113),
    )
}
_BY_MAP_ID = {writable.map_id: writable for writable in _BY_CLASS.values() if writable.map_id}
