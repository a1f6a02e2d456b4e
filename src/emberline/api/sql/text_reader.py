"""`spark.read.text(path).rdd`: the one use of DataFrames with which RDD programs commonly begin.

Files are cut and packed by Spark SQL's rule, which is not `textFile`'s, so that partitions and record order agree.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Self

from emberline.api.engine.call_site import call_site
from emberline.api.engine.lazy import LazyDataset
from emberline.api.placeholders import Partial
from emberline.api.rdd import RDD, wrap
from emberline.api.sql import client
from emberline.api.values.row import Row, _create_row
from emberline.config.files import RECURSIVE, file_settings
from emberline.errors import AnalysisException, InputError
from emberline.filesystems import Entry, path_text, working_folder
from emberline.formats import text
from emberline.formats.compression import is_splittable
from emberline.formats.lines import Lines
from emberline.formats.paths import list_inputs
from emberline.formats.splits import Partitions, Split
from emberline.lineage.files import FileDataset

if TYPE_CHECKING:
    from emberline.api.context import SparkContext

Paths = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]

_LARGEST_PARTITION = 128 << 20
_OPEN_COST = 4 << 20  # counted for each file, so that a partition does not get too many small ones
_OPTIONS = ("wholetext", "linesep", "encoding", "pathglobfilter", "recursivefilelookup")


class _Partial(Partial):
    _refusal = staticmethod(client.missing)


class DataFrameReader(_Partial):
    def __init__(self, context: SparkContext) -> None:
        self._context = context
        self._options: dict[str, str] = {}

    def option(self, key: str, value: object) -> Self:
        """Set one of `text`'s keyword arguments, or `encoding`."""
        if value is not None:
            if key.lower() not in _OPTIONS:
                raise client.missing(f"The reader's option {key}")
            self._options[key.lower()] = str(value)
        return self

    def options(self, **options: object) -> Self:
        for key, value in options.items():
            self.option(key, value)
        return self

    def text(
        self,
        paths: Paths,
        wholetext: bool = False,
        lineSep: str | None = None,
        pathGlobFilter: str | None = None,
        recursiveFileLookup: bool | str | None = None,
        modifiedBefore: str | None = None,
        modifiedAfter: str | None = None,
    ) -> DataFrame:
        """A row with the field `value` for each line, or with `wholetext` for each file."""
        self.options(wholetext=wholetext or None, lineSep=lineSep, pathGlobFilter=pathGlobFilter)
        self.options(
            recursiveFileLookup=recursiveFileLookup, modifiedBefore=modifiedBefore, modifiedAfter=modifiedAfter
        )
        entries = self._list([paths] if isinstance(paths, str | os.PathLike) else paths)
        whole, encoding = self._is_on("wholetext"), self._options.get("encoding")
        lines = Lines(self._options.get("linesep", "").encode() or None)
        reader = partial(text.read_whole_text, encoding) if whole else partial(text.read_lines, lines, encoding)
        engine = self._context.engine
        partitions = _file_partitions([entry for entry in entries if entry.size], engine.default_parallelism, whole)
        files = FileDataset(engine.new_dataset_id(), call_site(), reader, partitions, file_settings(engine.settings))
        rdd = wrap(self._context, LazyDataset.of(engine, files))
        return DataFrame(rdd.values() if whole else rdd)

    def _is_on(self, option: str) -> bool:
        return self._options.get(option, "").lower() == "true"

    def _list(self, paths: Iterable[str | os.PathLike[str]]) -> list[Entry]:
        settings = file_settings(self._context.engine.settings)
        settings.raw[RECURSIVE.key] = str(self._is_on("recursivefilelookup"))
        find = partial(list_inputs, working_folder=working_folder(), settings=settings, skip_subfolders=True)
        try:
            entries = [entry for path in paths for entry in find(path_text(path))]
        except InputError as error:
            raise AnalysisException(str(error), errorClass="PATH_NOT_FOUND") from None
        return [entry for entry in entries if fnmatchcase(entry.name, self._options.get("pathglobfilter", "*"))]


class DataFrame(_Partial):
    """Lines of text, of which only `.rdd` can be asked."""

    def __init__(self, lines: RDD[Any]) -> None:
        self._lines = lines

    @cached_property
    def rdd(self) -> RDD[Row]:
        return self._lines.map(partial(_row_of, ("value",)))


def _row_of(fields: Sequence[str], line: str) -> Row:
    return _create_row(fields, (line,))


def _file_partitions(entries: Sequence[Entry], cores: int, whole: bool) -> Partitions:
    """Splits, longest first, fill one partition after another."""
    share = sum(entry.size + _OPEN_COST for entry in entries) // cores
    limit = min(_LARGEST_PARTITION, max(_OPEN_COST, share))
    splits = [split for entry in entries for split in _cut(entry, limit, whole)]
    partitions: list[list[Split]] = []
    filled = 0
    for split in sorted(splits, key=lambda split: split.start - split.end):
        length = split.end - split.start
        if not partitions or filled + length > limit:
            partitions.append([])
            filled = 0
        partitions[-1].append(split)
        filled += length + _OPEN_COST
    return list(map(tuple, partitions))


def _cut(entry: Entry, limit: int, whole: bool) -> Iterator[Split]:
    step = limit if is_splittable(entry.path) and not whole else entry.size
    for start in range(0, entry.size, step):
        yield Split(entry.path, start, min(start + step, entry.size), entry.size)
