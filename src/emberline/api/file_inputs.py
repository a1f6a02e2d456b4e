"""SparkContext's ways of reading files. The formats are imported on use, to keep start-up short."""

from __future__ import annotations

import operator
import os
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from emberline.api.call_site import call_site
from emberline.api.context_base import ContextBase

if TYPE_CHECKING:
    from emberline.api.rdd import RDD
    from emberline.config.setting import Settings
    from emberline.formats.filesystem import Entry
    from emberline.formats.input import Reader
    from emberline.formats.splits import Partitions
    from emberline.lineage.dataset import Dataset

Path = str | os.PathLike[str]


class FileInputs(ContextBase):
    """A path is a file, a folder, a glob or a comma list of them, on the local machine or on any fsspec file system."""

    def textFile(
        self, name: Path, minPartitions: int | None = None, use_unicode: bool = True, *, encoding: str | None = None
    ) -> RDD[str]:
        """The lines of text files, without their endings. With `use_unicode=False` they are bytes.

        Text is UTF-8, with bad bytes replaced, unless a byte-order mark or `encoding` says otherwise. A file is
        decompressed if its name ends in .gz, .bz2, .zst, .deflate, .snappy or .lz4.
        """
        from emberline.formats import lines, splits, text

        settings = self._file_settings()
        ends, encoding = lines.Lines.configured(settings), _checked_encoding(encoding, use_unicode)
        reader = partial(text.read_lines, ends, encoding) if use_unicode else partial(text.read_raw_lines, ends)
        cut = partial(splits.cut_files, wanted=self._wanted(minPartitions), settings=settings)
        return self._from_files(name, reader, cut, settings, named=True)

    def wholeTextFiles(
        self, path: Path, minPartitions: int | None = None, use_unicode: bool = True, *, encoding: str | None = None
    ) -> RDD[tuple[str, str]]:
        """A (path, content) pair for each text file. Small files share a partition."""
        from emberline.formats import splits, text

        encoding = _checked_encoding(encoding, use_unicode)
        reader = partial(text.read_whole_text, encoding) if use_unicode else text.read_whole_raw_text
        gather = partial(splits.gather_text_files, wanted=self._wanted(minPartitions))
        return self._from_files(path, reader, gather, self._file_settings(), named=True, skip_subfolders=True)

    def binaryFiles(self, path: Path, minPartitions: int | None = None) -> RDD[tuple[str, bytes]]:
        """A (path, bytes) pair for each file, which is not decompressed. Small files share a partition."""
        from emberline.formats import binary, splits

        settings = self._file_settings()
        wanted = max(self._wanted(minPartitions), self.defaultParallelism)
        gather = partial(splits.gather_binary_files, wanted=wanted, settings=settings)
        return self._from_files(path, binary.read_whole_binary, gather, settings, named=True, skip_subfolders=True)

    def binaryRecords(self, path: Path, recordLength: int) -> RDD[bytes]:
        """The records of files in which each has `recordLength` bytes."""
        from emberline.formats import binary, splits

        if (length := operator.index(recordLength)) < 1:
            raise ValueError(f"recordLength is a number of bytes, 1 or more, and cannot be {recordLength}.")
        settings = self._file_settings()
        cut = partial(splits.cut_files, wanted=None, settings=settings, unit=length)
        return self._from_files(path, partial(binary.read_fixed_records, length), cut, settings)

    def pickleFile(self, name: Path, minPartitions: int | None = None) -> RDD[Any]:
        """The records that `saveAsPickleFile` saved, here or in PySpark. Loading a pickle can run any code."""
        from emberline.formats import pickles, sequence, splits

        settings, wanted = self._file_settings(), self._wanted(minPartitions)
        cut = partial(splits.cut_files, wanted=wanted, settings=settings, smallest=sequence.SYNC_INTERVAL)
        return self._from_files(name, pickles.read_pickles, cut, settings)

    def sequenceFile(
        self,
        path: Path,
        keyClass: str | None = None,
        valueClass: str | None = None,
        keyConverter: str | None = None,
        valueConverter: str | None = None,
        minSplits: int | None = None,
        batchSize: int = 0,
    ) -> RDD[tuple[Any, Any]]:
        """The pairs of SequenceFiles. Each file's header, and not `keyClass` or `valueClass`, gives their types."""
        sequence_format = "org.apache.hadoop.mapred.SequenceFileInputFormat"
        return self._from_hadoop(path, sequence_format, (keyConverter, valueConverter), None, self._wanted(minSplits))

    def hadoopFile(
        self,
        path: Path,
        inputFormatClass: str,
        keyClass: str,
        valueClass: str,
        keyConverter: str | None = None,
        valueConverter: str | None = None,
        conf: dict[str, str] | None = None,
        batchSize: int = 0,
    ) -> RDD[tuple[Any, Any]]:
        """The pairs that TextInputFormat, KeyValueTextInputFormat or SequenceFileInputFormat gives."""
        return self._from_hadoop(path, inputFormatClass, (keyConverter, valueConverter), conf, self._wanted(None))

    def newAPIHadoopFile(
        self,
        path: Path,
        inputFormatClass: str,
        keyClass: str,
        valueClass: str,
        keyConverter: str | None = None,
        valueConverter: str | None = None,
        conf: dict[str, str] | None = None,
        batchSize: int = 0,
    ) -> RDD[tuple[Any, Any]]:
        """As `hadoopFile`, but only the split sizes in `conf` decide the partitions."""
        return self._from_hadoop(path, inputFormatClass, (keyConverter, valueConverter), conf, None)

    def hadoopRDD(
        self,
        inputFormatClass: str,
        keyClass: str,
        valueClass: str,
        keyConverter: str | None = None,
        valueConverter: str | None = None,
        conf: dict[str, str] | None = None,
        batchSize: int = 0,
    ) -> RDD[tuple[Any, Any]]:
        """As `hadoopFile`, with the path in `conf` under `mapreduce.input.fileinputformat.inputdir`."""
        return self._from_hadoop(None, inputFormatClass, (keyConverter, valueConverter), conf, self._wanted(None))

    def newAPIHadoopRDD(
        self,
        inputFormatClass: str,
        keyClass: str,
        valueClass: str,
        keyConverter: str | None = None,
        valueConverter: str | None = None,
        conf: dict[str, str] | None = None,
        batchSize: int = 0,
    ) -> RDD[tuple[Any, Any]]:
        """As `newAPIHadoopFile`, with the path in `conf` under `mapreduce.input.fileinputformat.inputdir`."""
        return self._from_hadoop(None, inputFormatClass, (keyConverter, valueConverter), conf, None)

    def _from_hadoop(
        self,
        path: Path | None,
        java_class: str,
        converters: tuple[str | None, str | None],
        conf: dict[str, str] | None,
        wanted: int | None,
    ) -> RDD[Any]:
        from emberline.formats import hadoop, splits

        hadoop.refuse_converters(*converters)
        settings = self._file_settings(conf)
        reader, smallest = hadoop.input_format(java_class, settings)
        cut = partial(splits.cut_files, wanted=wanted, settings=settings, smallest=smallest)
        rdd = self._from_files(
            hadoop.required(hadoop.INPUT_PATH, settings) if path is None else path, reader, cut, settings
        )
        rdd.getNumPartitions()  # PySpark reports a missing input of these at once, and of the others on first use
        return rdd

    def _from_files(
        self,
        path: Path,
        reader: Reader,
        partition: Callable[[list[Entry]], Partitions],
        settings: Settings,
        *,
        named: bool = False,
        skip_subfolders: bool = False,
    ) -> RDD[Any]:
        """The files are listed when the partitions are first needed, and never again."""
        from emberline.formats.filesystem import path_text, working_folder
        from emberline.formats.paths import list_inputs
        from emberline.lineage.files import FileDataset

        spec, folder, site = path_text(path), working_folder(), call_site()

        def make() -> Dataset:
            entries = list_inputs(spec, folder, settings, skip_subfolders=skip_subfolders)
            return FileDataset(self._new_rdd_id(), site, reader, partition(entries), settings)

        return self._lazy_rdd(make, spec if named else None)

    def _file_settings(self, conf: dict[str, str] | None = None) -> Settings:
        from emberline.config.files import file_settings

        return file_settings(self._settings, conf)

    def _wanted(self, min_partitions: int | None) -> int:
        return operator.index(min_partitions or self.defaultMinPartitions)


def _checked_encoding(encoding: str | None, use_unicode: bool) -> str | None:
    from emberline.formats.encoding import canonical

    if encoding is not None and not use_unicode:
        raise ValueError("use_unicode=False gives bytes, which are not decoded. Leave out either it or `encoding`.")
    return None if encoding is None else canonical(encoding)
