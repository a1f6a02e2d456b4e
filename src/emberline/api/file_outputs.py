"""An RDD's ways of saving itself. The formats are imported on use, to keep start-up short."""

from __future__ import annotations

import operator
import os
from functools import partial
from typing import TYPE_CHECKING, Any, cast

from emberline.api.rdd_base import RDDBase, T_co

if TYPE_CHECKING:
    from emberline.api.rdd import RDD
    from emberline.config.setting import Settings
    from emberline.formats.compression import Codec
    from emberline.lineage.files import Encoder

Path = str | os.PathLike[str]

_OLD_PARTS, _NEW_PARTS = "part-", "part-r-"


class FileOutputs(RDDBase[T_co]):
    """Each save makes a new folder with a file for each partition. It appears whole, with `_SUCCESS`, or not at all."""

    def saveAsTextFile(self, path: Path, compressionCodecClass: str | None = None) -> None:
        """Save a line for each record: its `str` in UTF-8, or bytes as they are."""
        from emberline.formats.compression import output_codec
        from emberline.lineage.files import encode_as_lines

        settings = self.ctx._file_settings()
        self._save(path, _OLD_PARTS, encode_as_lines, output_codec(compressionCodecClass, settings), settings)

    def saveAsPickleFile(self, path: Path, batchSize: int = 10) -> None:
        """Save any picklable records, `batchSize` to a pickle, for `pickleFile` to read."""
        from emberline.formats.pickles import encode_pickles
        from emberline.lineage.files import encode_records

        encode = partial(encode_records, partial(encode_pickles, batch_size=operator.index(batchSize)))
        self._save(path, _OLD_PARTS, encode, None, self.ctx._file_settings())

    def saveAsSequenceFile(self, path: Path, compressionCodecClass: str | None = None) -> None:
        """Save pairs as SequenceFiles. The first pair decides the Writable classes."""
        self.saveAsHadoopFile(
            path, "org.apache.hadoop.mapred.SequenceFileOutputFormat", compressionCodecClass=compressionCodecClass
        )

    def saveAsHadoopFile(
        self,
        path: Path,
        outputFormatClass: str,
        keyClass: str | None = None,
        valueClass: str | None = None,
        keyConverter: str | None = None,
        valueConverter: str | None = None,
        conf: dict[str, str] | None = None,
        compressionCodecClass: str | None = None,
    ) -> None:
        """Save pairs as TextOutputFormat or SequenceFileOutputFormat would."""
        settings = self._hadoop_settings(conf, keyConverter, valueConverter)
        self._save_pairs(path, _OLD_PARTS, outputFormatClass, (keyClass, valueClass), compressionCodecClass, settings)

    def saveAsNewAPIHadoopFile(
        self,
        path: Path,
        outputFormatClass: str,
        keyClass: str | None = None,
        valueClass: str | None = None,
        keyConverter: str | None = None,
        valueConverter: str | None = None,
        conf: dict[str, str] | None = None,
    ) -> None:
        """As `saveAsHadoopFile`, with files named part-r-00000 and so on."""
        settings = self._hadoop_settings(conf, keyConverter, valueConverter)
        self._save_pairs(path, _NEW_PARTS, outputFormatClass, (keyClass, valueClass), None, settings)

    def saveAsHadoopDataset(
        self, conf: dict[str, str], keyConverter: str | None = None, valueConverter: str | None = None
    ) -> None:
        """As `saveAsHadoopFile`, with the path, the format and the classes in `conf`."""
        settings = self._hadoop_settings(conf, keyConverter, valueConverter)
        self._save_as_configured(_OLD_PARTS, "mapred.output.format.class", settings)

    def saveAsNewAPIHadoopDataset(
        self, conf: dict[str, str], keyConverter: str | None = None, valueConverter: str | None = None
    ) -> None:
        """As `saveAsNewAPIHadoopFile`, with the path, the format and the classes in `conf`."""
        settings = self._hadoop_settings(conf, keyConverter, valueConverter)
        self._save_as_configured(_NEW_PARTS, "mapreduce.job.outputformat.class", settings)

    def _hadoop_settings(self, conf: dict[str, str] | None, *converters: str | None) -> Settings:
        from emberline.formats.hadoop import refuse_converters

        refuse_converters(*converters)
        return self.ctx._file_settings(conf)

    def _save_as_configured(self, prefix: str, format_key: str, settings: Settings) -> None:
        from emberline.formats import hadoop

        java_class = hadoop.optional(format_key, settings) or "org.apache.hadoop.mapred.TextOutputFormat"
        hadoop.is_sequence_output(java_class)  # a database's format has no path, and it is the format that is at fault
        classes = hadoop.optional(hadoop.KEY_CLASS, settings), hadoop.optional(hadoop.VALUE_CLASS, settings)
        self._save_pairs(hadoop.required(hadoop.OUTPUT_PATH, settings), prefix, java_class, classes, None, settings)

    def _save_pairs(
        self,
        path: Path,
        prefix: str,
        java_class: str,
        classes: tuple[str | None, str | None],
        codec_class: str | None,
        settings: Settings,
    ) -> None:
        from emberline.formats import hadoop
        from emberline.formats.compression import output_codec
        from emberline.lineage.files import encode_pairs

        if hadoop.is_sequence_output(java_class):
            encode, codec = hadoop.sequence_encoder(*self._writable_classes(classes), codec_class, settings), None
        else:
            encode, codec = hadoop.text_encoder(settings), output_codec(codec_class, settings)
        self._save(path, prefix, partial(encode_pairs, encode), codec, settings)

    def _writable_classes(self, given: tuple[str | None, str | None]) -> tuple[str, str]:
        from emberline.formats.writables import writable_for
        from emberline.lineage.files import checked_pair

        first = [] if all(given) else cast("RDD[Any]", self).take(1)
        key, value = checked_pair(first[0]) if first else (None, None)
        return given[0] or writable_for(key).java_class, given[1] or writable_for(value).java_class

    def _save(self, path: Path, prefix: str, encode: Encoder, codec: Codec | None, settings: Settings) -> None:
        from emberline.formats.commit import Output
        from emberline.lineage.files import save_part

        output, suffix = Output(path, settings), codec.suffix if codec else ""
        with output.staged():
            attempts = self._summaries(save_part, output, encode, codec)
            output.publish({f"{prefix}{index:05d}{suffix}": attempt for index, attempt in enumerate(attempts)})
