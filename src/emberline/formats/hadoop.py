"""What Hadoop's format classes, named in the `hadoopFile` and `saveAs...Hadoop...` families, mean here."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

from emberline.config import files
from emberline.config.setting import Settings
from emberline.errors import SettingError, UnsupportedError
from emberline.formats import sequence, text
from emberline.formats.blocks import gathered
from emberline.formats.compression import Codec, output_codec
from emberline.formats.input import Reader
from emberline.formats.lines import Lines
from emberline.formats.writables import as_java_text, writable_named

Pairs = Iterable[tuple[Any, Any]]

INPUT_PATH = "mapreduce.input.fileinputformat.inputdir"
OUTPUT_PATH = "mapreduce.output.fileoutputformat.outputdir"
KEY_CLASS, VALUE_CLASS = "mapreduce.job.output.key.class", "mapreduce.job.output.value.class"

_OLD_API = "org.apache.hadoop.mapred."
_NEW_INPUT, _NEW_OUTPUT = "org.apache.hadoop.mapreduce.lib.input.", "org.apache.hadoop.mapreduce.lib.output."


class InputFormat(NamedTuple):
    reader: Reader
    smallest_split: int = 1


def optional(key: str, settings: Settings) -> str | None:
    return settings.raw.get(files.HADOOP + key)


def required(key: str, settings: Settings) -> str:
    if not (value := optional(key, settings)):
        raise SettingError(f"This call takes its path from `conf`, which has no {key!r}.")
    return value


def input_format(java_class: str, settings: Settings) -> InputFormat:
    lines = Lines.configured(settings)
    separator = settings.raw.get(files.KEY_VALUE_SEPARATOR.key) or files.KEY_VALUE_SEPARATOR.default
    formats = {
        "TextInputFormat": InputFormat(partial(text.read_offsets_and_lines, lines)),
        "KeyValueTextInputFormat": InputFormat(partial(text.read_keys_and_values, lines, separator[0])),
        "SequenceFileInputFormat": InputFormat(sequence.read_pairs, sequence.SYNC_INTERVAL),
    }
    return formats[_short_name(java_class, _NEW_INPUT, formats)]


def is_sequence_output(java_class: str) -> bool:
    return _short_name(java_class, _NEW_OUTPUT, ("TextOutputFormat", "SequenceFileOutputFormat")) != "TextOutputFormat"


def refuse_converters(*converters: str | None) -> None:
    for converter in filter(None, converters):
        raise UnsupportedError(
            f"The converter {converter} is Java code, and Emberline has no JVM. Convert the pairs with map() instead."
        )


def sequence_encoder(
    key_class: str, value_class: str, codec_class: str | None, settings: Settings
) -> Callable[[Pairs], Iterator[bytes]]:
    """Naming a codec means block compression, as in Spark. Otherwise the settings decide."""
    kind = "BLOCK" if codec_class else settings[files.OUTPUT_COMPRESSION_TYPE]
    codec = None if kind == "NONE" else output_codec(codec_class, settings)
    for java_class in (key_class, value_class):
        writable_named(java_class)  # refuse it now, and not in every task
    by_block = codec is not None and kind == "BLOCK"
    return partial(_encode_sequence, key_class, value_class, codec, by_block, settings[files.SEQUENCE_BLOCK_SIZE])


def text_encoder(settings: Settings) -> Callable[[Pairs], Iterator[bytes]]:
    return partial(_encode_text, settings.raw.get(files.OUTPUT_SEPARATOR.key, files.OUTPUT_SEPARATOR.default))


def _encode_sequence(
    key_class: str, value_class: str, codec: Codec | None, by_block: bool, block_bytes: int, pairs: Pairs
) -> Iterator[bytes]:
    layout = sequence.Layout(writable_named(key_class), writable_named(value_class), codec, by_block)
    return sequence.encode_pairs(pairs, layout, block_bytes)


def _encode_text(separator: str, pairs: Pairs) -> Iterator[bytes]:
    """None is left out, with the separator; a pair of them makes no line."""
    fields = ([as_java_text(item) for item in pair if item is not None] for pair in pairs)
    return gathered((separator.join(line) + "\n").encode() for line in fields if line)


def _short_name(java_class: str, new_package: str, known: Iterable[str]) -> str:
    for name in known:
        if java_class in (_OLD_API + name, new_package + name):
            return name
    raise UnsupportedError(
        f"The format {java_class} is Java code, and Emberline has no JVM. Those in {_OLD_API[:-1]} and "
        f"{new_package[:-1]} that it has are: {', '.join(known)}."
    )
