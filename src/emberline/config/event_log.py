"""Settings of the event log."""

import re

from emberline.config.parsers import boolean, choice, size
from emberline.config.setting import Setting

_CODEC_CLASS_PREFIX, _CODEC_CLASS_SUFFIX = "org.apache.spark.io.", "CompressionCodec"


def _codec(text: str) -> str:
    short_name = text.removeprefix(_CODEC_CLASS_PREFIX).removesuffix(_CODEC_CLASS_SUFFIX).lower()
    return choice("zstd", "lz4", "snappy", "lzf", "none")("zstd" if short_name == "zstandard" else short_name)


def _regex(text: str) -> str:
    try:
        re.compile(text)
    except re.error as error:
        raise ValueError(f"use a regular expression ({error})") from None
    return text


ENABLED = Setting("spark.eventLog.enabled", boolean, False, "Write the application's events to a log.")
DIR = Setting(
    "spark.eventLog.dir", str, "/tmp/spark-events", "Folder or fsspec URL for event logs. It is made if missing."
)
OVERWRITE = Setting("spark.eventLog.overwrite", boolean, False, "Replace an earlier log of the same application id.")
COMPRESS = Setting("spark.eventLog.compress", boolean, True, "Compress the event log.")
CODEC = Setting("spark.eventLog.compression.codec", _codec, "zstd", "One of zstd, lz4, snappy, lzf or none.")
BLOCK_UPDATES = Setting(
    "spark.eventLog.logBlockUpdates.enabled",
    boolean,
    True,
    "Log every change to a stored block. The doctor's cache findings and `why --block` depend on it.",
)
ROLLING = Setting("spark.eventLog.rolling.enabled", boolean, True, "Write a folder of numbered files, not one file.")
MAX_FILE_SIZE = Setting(
    "spark.eventLog.rolling.maxFileSize",
    size("m", 1024),
    128 * 1024**2,
    "How much a file of a rolling log holds, before compression.",
    shown="128m",
)
BUFFER_SIZE = Setting(
    "spark.eventLog.buffer.kb", size("k", 1), 100 * 1024, "Events gathered before each write.", shown="100k"
)
REDACTION_REGEX = Setting(
    "spark.redaction.regex",
    _regex,
    "(?i)secret|password|token|access[.]?key|credential",
    "A setting whose key or value matches is hidden in the event log and the UI.",
)
