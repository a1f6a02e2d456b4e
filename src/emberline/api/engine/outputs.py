"""Saving a dataset. This module and each format are imported on use, to keep start-up short.

Each save makes a new folder with a file for each partition. It appears whole, with `_SUCCESS`, or not at all.
"""

from __future__ import annotations

import operator
import os
from collections.abc import Callable
from functools import partial

from emberline.api.engine.actions import take
from emberline.api.engine.lazy import LazyDataset
from emberline.config.files import OUTPUT_BASENAME, file_settings
from emberline.config.setting import Settings
from emberline.formats.commit import Output
from emberline.formats.compression import Codec, output_codec
from emberline.operators.saving import Save, SaveRecords, SaveText, checked_pair

Path = str | os.PathLike[str]
_Names = tuple[str | None, str | None]  # of Java classes, for the keys and for the values


def save_text(lazy: LazyDataset, path: Path, codec_class: str | None) -> None:
    settings = file_settings(lazy.engine.settings)
    _save(lazy, path, SaveText, output_codec(codec_class, settings), settings)


def save_pickles(lazy: LazyDataset, path: Path, batch_size: int) -> None:
    from emberline.formats.pickles import encode_pickles

    encode = partial(SaveRecords, encode=partial(encode_pickles, batch_size=operator.index(batch_size)))
    _save(lazy, path, encode, None, file_settings(lazy.engine.settings))


def save_pairs(
    lazy: LazyDataset,
    path: Path,
    java_class: str,
    classes: _Names,
    converters: _Names,
    conf: dict[str, str] | None,
    codec_class: str | None = None,
    *,
    new_api: bool,
) -> None:
    from emberline.formats import hadoop

    hadoop.refuse_converters(*converters)
    settings = file_settings(lazy.engine.settings, conf)
    if hadoop.is_sequence_output(java_class):
        encode, codec = hadoop.sequence_encoder(*_writable_classes(lazy, classes), codec_class, settings), None
    else:
        encode, codec = hadoop.text_encoder(settings), output_codec(codec_class, settings)
    _save(
        lazy,
        path,
        partial(SaveRecords, encode=encode, pairs_only=True),
        codec,
        settings,
        f"{settings[OUTPUT_BASENAME]}-r-" if new_api else "part-",
    )


def save_as_configured(lazy: LazyDataset, conf: dict[str, str], converters: _Names, *, new_api: bool) -> None:
    from emberline.formats import hadoop

    hadoop.refuse_converters(*converters)
    settings = file_settings(lazy.engine.settings, conf)
    format_key = "mapreduce.job.outputformat.class" if new_api else "mapred.output.format.class"
    java_class = hadoop.optional(format_key, settings) or "org.apache.hadoop.mapred.TextOutputFormat"
    hadoop.is_sequence_output(java_class)  # a database's format has no path, and it is the format that is at fault
    classes = hadoop.optional(hadoop.KEY_CLASS, settings), hadoop.optional(hadoop.VALUE_CLASS, settings)
    path = hadoop.required(hadoop.OUTPUT_PATH, settings)
    save_pairs(lazy, path, java_class, classes, converters, conf, new_api=new_api)


def _writable_classes(lazy: LazyDataset, given: _Names) -> tuple[str, str]:
    from emberline.formats.writables import writable_for

    first = [] if all(given) else take(lazy, 1)
    key, value = checked_pair(first[0]) if first else (None, None)
    return given[0] or writable_for(key).java_class, given[1] or writable_for(value).java_class


def _save(
    lazy: LazyDataset,
    path: Path,
    sink: Callable[[Output, Codec | None], Save],
    codec: Codec | None,
    settings: Settings,
    prefix: str = "part-",
) -> None:
    output, suffix = Output(path, settings), codec.suffix if codec else ""
    with output.staged():
        attempts = lazy.summarize(sink(output, codec))
        output.publish({f"{prefix}{index:05d}{suffix}": attempt for index, attempt in enumerate(attempts)})
