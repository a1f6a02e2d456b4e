"""`spark.read`: the client's reader, which takes RDDs too, with Spark's defaults where Sail's differ."""

from __future__ import annotations

import os
import sys
from contextlib import suppress
from functools import partial
from typing import Any

from emberline.api.rdd import RDD
from emberline.api.sql import client, text_reader
from emberline.api.sql.bridge.lines import json_line, text_of, under_header
from emberline.config.setting import Settings
from emberline.errors import AnalysisException, UnsupportedError
from emberline.filesystems import absolute, filesystem_of, is_local, uri
from emberline.formats.encoding import canonical
from emberline.formats.paths import glob
from emberline.operators.saving import SaveText

readers = client.load("sql.connect.readwriter")

_FILE_FORMATS = ("avro", "binaryfile", "csv", "json", "orc", "parquet", "text")


class Reader(readers.DataFrameReader):  # type: ignore[name-defined,misc]
    _schema: str
    _options: dict[str, str]

    def load(self, path: Any = None, format: str | None = None, schema: Any = None, **options: Any) -> Any:
        """Left to itself, Sail would infer types from the first thousand records, and do so again for each query."""
        frame = super().load(path, format, schema, **options)
        kind = (self._format or "parquet").lower()
        paths = frame._plan._paths or []
        if kind in _FILE_FORMATS and not self._client.is_remote:
            self._check_exist(paths)
        if not paths or kind not in ("csv", "json"):
            return frame
        encoding = self._option("encoding") or self._option("charset")
        if encoding and canonical(encoding) not in ("utf-8", "ascii") and self._client.format == "arrow":
            return self._decoded(paths, kind, encoding)
        defaults = {"schemaInferMaxRecords": str(sys.maxsize)} if kind == "json" or self._is_on("inferschema") else {}
        defaults |= (
            {"allowTruncatedRows": "true"} if kind == "csv" and self._option("mode").upper() != "FAILFAST" else {}
        )
        frame._plan._options |= {key: value for key, value in defaults.items() if not self._option(key.lower())}
        if "schemaInferMaxRecords" in defaults and not self._schema:
            known = super().load(path, schema=frame.schema)
            self._schema, known._plan._options = "", frame._plan._options
            return known
        return frame

    def json(self, path: Any, schema: Any = None, *args: Any, **kwargs: Any) -> Any:
        if not isinstance(path, RDD):
            return super().json(path, schema, *args, **kwargs)
        super().json([], schema, *args, **kwargs)  # takes in the options
        return self._from_lines(path.map(json_line).filter(bool), "json")

    def csv(self, path: Any, schema: Any = None, *args: Any, **kwargs: Any) -> Any:
        if not isinstance(path, RDD):
            return super().csv(path, schema, *args, **kwargs)
        super().csv([], schema, *args, **kwargs)
        lines = path.map(text_of).filter(str.strip)
        if comment := self._option("comment"):
            lines = lines.filter(lambda line: not line.startswith(comment))
        return self._from_lines(lines, "csv", *(lines.take(1) if self._is_on("header") else ()))

    def text(self, paths: Any, *args: Any, **kwargs: Any) -> Any:
        """The executors read the files themselves for `.rdd`, in Spark's partitions, if they know all the options."""
        listed = [os.fspath(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
        frame = super().text(listed, *args, **kwargs)
        if not self._client.is_remote and not self._schema:
            with suppress(UnsupportedError):
                own = text_reader.DataFrameReader(self._client.owner.sparkContext).options(**self._options)
                if (rows := own.text(listed).rdd).getNumPartitions():
                    frame.rdd = rows
        return frame

    def _check_exist(self, paths: list[str]) -> None:
        """Sail would take a mistyped path for an empty table."""
        for path in [absolute(each, self._client.shared.working_folder) for each in paths]:
            if is_local(path) and not glob(filesystem_of(path, Settings()), path):
                raise AnalysisException(f"Path does not exist: {uri(path)}.", errorClass="PATH_NOT_FOUND")

    def _decoded(self, paths: list[str], format: str, encoding: str) -> Any:
        """Sail would take any text for UTF-8, so the executors read it."""
        context = self._client.owner.sparkContext
        if not self._is_on("multiline"):
            records = context.union([context.textFile(path, encoding=encoding) for path in paths])
        elif format == "json":
            records = context.union([context.wholeTextFiles(path, encoding=encoding).values() for path in paths])
        else:
            raise UnsupportedError(f"Sail cannot read multiLine CSV in {encoding}. Convert the files to UTF-8 first.")
        return getattr(self, format)(records)

    def _is_on(self, name: str) -> bool:
        return self._option(name).lower() == "true"

    def _option(self, name: str) -> str:
        return next((value or "" for key, value in self._options.items() if key.lower() == name), "")

    def _from_lines(self, lines: RDD[Any], format: str, header: str | None = None) -> Any:
        dropped = ("multiline", "linesep", "encoding", "charset")  # each record is a line, and is already text
        self._options = {key: it for key, it in self._options.items() if key.lower() not in dropped}
        if not self._schema:  # Sail infers each file's types by themselves, and cannot reconcile them
            lines = lines.repartition(1)
        if header is not None:
            lines = lines.mapPartitions(partial(under_header, header))
        files = self._client.input_of(lines, self._client.new_folder(), partial(SaveText, codec=None), format)
        if not self._schema:
            files.write()
        return files.read(self.format(format).load)
