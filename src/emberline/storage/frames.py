"""A frame as it lies on disk and crosses the network: checksummed by its writer, and checked by its last reader."""

from __future__ import annotations

from typing import TYPE_CHECKING

from xxhash import xxh3_64_intdigest

from emberline.config.cluster import MASTER
from emberline.errors import DamagedDataError

if TYPE_CHECKING:
    from emberline.config.setting import Setting, Settings

Sealed = tuple[bytes, int, int, bool]
"""The stored bytes, their record count, their checksum, and whether they are compressed. A plain tuple, for speed."""

_COMPRESS_FROM_BYTES = 2048
_WORTHWHILE_RATIO = 0.8
_SKIPPED_AFTER_POOR_RATIO = 15


def compression_wanted(settings: Settings, setting: Setting[bool | None]) -> bool:
    """Unless told, only where bytes cross a real network: on one machine, copying is cheaper than compressing."""
    wanted = settings[setting]
    return settings[MASTER].startswith("ray") if wanted is None else wanted


class Sealer:
    """Seals the frames of one file or stream, and rests from compressing while that does not pay."""

    __slots__ = ("_compress", "_to_skip")

    def __init__(self, compress: bool) -> None:
        self._compress = compress
        self._to_skip = 0

    def seal(self, data: bytes, records: int) -> Sealed:
        smaller = self._shrink(data) if self._compress and len(data) >= _COMPRESS_FROM_BYTES else None
        stored = smaller or data
        return stored, records, xxh3_64_intdigest(stored), smaller is not None

    def _shrink(self, data: bytes) -> bytes | None:
        if self._to_skip:
            self._to_skip -= 1
            return None
        import cramjam

        if len(data) < 2**30:  # LZ4's block format ends near 2 GiB
            smaller = bytes(cramjam.lz4.compress_block(data))
            if len(smaller) <= len(data) * _WORTHWHILE_RATIO:
                return smaller
        self._to_skip = _SKIPPED_AFTER_POOR_RATIO
        return None


def check(frame: Sealed) -> Sealed:
    if xxh3_64_intdigest(frame[0]) != frame[2]:
        raise DamagedDataError("its data does not match its checksum")
    return frame


def unseal(frame: Sealed) -> bytes:
    stored, _, _, compressed = check(frame)
    if not compressed:
        return stored
    import cramjam

    return bytes(cramjam.lz4.decompress_block(stored))
