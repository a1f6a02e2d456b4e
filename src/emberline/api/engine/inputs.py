"""Datasets that read files. This module and each format are imported on use, to keep start-up short."""

from __future__ import annotations

import operator
import os
from collections.abc import Callable
from functools import partial

from emberline.api.engine.call_site import call_site
from emberline.api.engine.core import Engine
from emberline.api.engine.lazy import LazyDataset
from emberline.config.files import file_settings
from emberline.config.setting import Settings
from emberline.filesystems import Entry, path_text, working_folder
from emberline.formats import splits
from emberline.formats.input import Reader
from emberline.formats.paths import list_inputs
from emberline.lineage.files import FileDataset

Path = str | os.PathLike[str]


def text_lines(engine: Engine, path: Path, wanted: int, use_unicode: bool, encoding: str | None) -> LazyDataset:
    from emberline.formats import lines, text

    settings = file_settings(engine.settings)
    ends, encoding = lines.Lines.configured(settings), _checked_encoding(encoding, use_unicode)
    reader = partial(text.read_lines, ends, encoding) if use_unicode else partial(text.read_raw_lines, ends)
    cut = partial(splits.cut_files, wanted=wanted, settings=settings)
    return _from_files(engine, path, reader, cut, settings, named=True)


def whole_texts(engine: Engine, path: Path, wanted: int, use_unicode: bool, encoding: str | None) -> LazyDataset:
    from emberline.formats import text

    settings, encoding = file_settings(engine.settings), _checked_encoding(encoding, use_unicode)
    reader = partial(text.read_whole_text, encoding) if use_unicode else text.read_whole_raw_text
    gather = partial(splits.gather_text_files, wanted=wanted)
    return _from_files(engine, path, reader, gather, settings, named=True, skip_subfolders=True)


def whole_binaries(engine: Engine, path: Path, wanted: int) -> LazyDataset:
    from emberline.formats import binary

    settings = file_settings(engine.settings)
    gather = partial(splits.gather_binary_files, wanted=max(wanted, engine.default_parallelism), settings=settings)
    return _from_files(engine, path, binary.read_whole_binary, gather, settings, named=True, skip_subfolders=True)


def fixed_records(engine: Engine, path: Path, record_length: int) -> LazyDataset:
    from emberline.formats import binary

    if (length := operator.index(record_length)) < 1:
        raise ValueError(f"recordLength is a number of bytes, 1 or more, and cannot be {record_length}.")
    settings = file_settings(engine.settings)
    cut = partial(splits.cut_files, wanted=None, settings=settings, unit=length)
    return _from_files(engine, path, partial(binary.read_fixed_records, length), cut, settings)


def pickled_records(engine: Engine, path: Path, wanted: int) -> LazyDataset:
    from emberline.formats import pickles, sequence

    settings = file_settings(engine.settings)
    cut = partial(splits.cut_files, wanted=wanted, settings=settings, smallest=sequence.SYNC_INTERVAL)
    return _from_files(engine, path, pickles.read_pickles, cut, settings)


def hadoop_pairs(
    engine: Engine,
    path: Path | None,
    java_class: str,
    converters: tuple[str | None, str | None],
    conf: dict[str, str] | None,
    wanted: int | None,
) -> LazyDataset:
    """With no `path`, `conf` has it."""
    from emberline.formats import hadoop

    hadoop.refuse_converters(*converters)
    settings = file_settings(engine.settings, conf)
    reader, smallest = hadoop.input_format(java_class, settings)
    cut = partial(splits.cut_files, wanted=wanted, settings=settings, smallest=smallest)
    path = hadoop.required(hadoop.INPUT_PATH, settings) if path is None else path
    # PySpark reports a missing input of these at once, and of the others on first use.
    return LazyDataset.of(engine, _from_files(engine, path, reader, cut, settings).dataset)


def _from_files(
    engine: Engine,
    path: Path,
    reader: Reader,
    partition: Callable[[list[Entry]], splits.Partitions],
    settings: Settings,
    *,
    named: bool = False,
    skip_subfolders: bool = False,
) -> LazyDataset:
    """The files are listed when the partitions are first needed, and never again."""
    engine.check_running()
    spec, folder, site = path_text(path), working_folder(), call_site()

    def make() -> FileDataset:
        entries = list_inputs(spec, folder, settings, skip_subfolders=skip_subfolders)
        return FileDataset(engine.new_dataset_id(), site, reader, partition(entries), settings)

    return LazyDataset(engine, make, spec if named else None)


def _checked_encoding(encoding: str | None, use_unicode: bool) -> str | None:
    from emberline.formats.encoding import canonical

    if encoding is not None and not use_unicode:
        raise ValueError("use_unicode=False gives bytes, which are not decoded. Leave out either it or `encoding`.")
    return None if encoding is None else canonical(encoding)
