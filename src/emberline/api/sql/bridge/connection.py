"""The client's session, which stands behind a `SparkSession` from its first DataFrame call, and takes RDDs too."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from emberline.api.engine.call_site import call_site
from emberline.api.engine.lazy import LazyDataset
from emberline.api.rdd import RDD, unwrap, wrap
from emberline.api.sql import client
from emberline.api.sql.bridge import outputs, schemas, udfs
from emberline.api.sql.bridge.encode import Encoder
from emberline.api.sql.bridge.inputs import RddInput
from emberline.api.sql.bridge.link import Link, LocalLink
from emberline.api.sql.bridge.parts import SaveRows, empty_file
from emberline.api.sql.bridge.reader import Reader
from emberline.api.sql.bridge.schemas import types
from emberline.config.sql import EXCHANGE_DIR, KEEP_ORDER
from emberline.errors import PySparkException, PySparkTypeError
from emberline.fusion.steps import Item
from emberline.operators.saving import Save

if TYPE_CHECKING:
    from emberline.api.sql.bridge.sail import Sail
    from emberline.api.sql.bridge.shared import Shared
    from emberline.formats.commit import Output

sessions = client.load("sql.connect.session")
frames = client.load("sql.connect.dataframe")


class Connection(sessions.SparkSession):  # type: ignore[name-defined,misc]
    def __init__(self, owner: Any, shared: Shared, server: Sail | str) -> None:
        """`owner` is the `SparkSession`. A remote server is given by its URL."""
        self.owner, self.shared, self.is_remote = owner, shared, isinstance(server, str)
        cores, keep_order = shared.engine.default_parallelism, shared.engine.settings[KEEP_ORDER]
        self._client = Link(server) if isinstance(server, str) else LocalLink(server, cores, keep_order)
        self._session_id, self.release_session_on_close = self._client._session_id, self.is_remote
        shared.ending.callback(self.stop)
        options = _time_zone() | {key: it for key, it in owner.conf.getAll.items() if key.startswith("spark.sql.")}
        self.conf._set_all(options, silent=True)
        if not self.is_remote:  # or it would deal a result's batches out to four files
            self._client.set_in_sail("minimum_parallel_output_files", 1)

    @property
    def read(self) -> Reader:
        return Reader(self)

    def sql(self, sqlQuery: str, args: Any = None, **kwargs: Any) -> Any:
        frame = super().sql(sqlQuery, args, **kwargs)
        frame._plan.keep_alive = kwargs
        return frame

    def createDataFrame(
        self, data: Any, schema: Any = None, samplingRatio: float | None = None, verifySchema: bool = True
    ) -> Any:
        if not isinstance(data, RDD):
            return super().createDataFrame(data, schema)
        unwrap(self.owner.sparkContext, [data])
        folder = self.new_folder()
        if isinstance(schema, str):
            schema = self._parse_ddl(schema)
        if inferred := schema is None or isinstance(schema, list | tuple):
            names = None if schema is None else list(schema)
            of_records = schemas.infer(data, names and list(names), samplingRatio, self.owner.conf.getAll.get)
            of_frame = schemas.renamed(of_records, names or [])
        elif isinstance(schema, types.DataType):
            of_frame = of_records = (
                schema if type(schema) is types.StructType else types.StructType().add("value", schema)
            )
        else:
            raise PySparkTypeError(
                f"A schema is a list of names, a DataType or a string, and not {type(schema).__name__}.",
                errorClass="NOT_EXPECTED_TYPE",
            )
        is_plain = len({name.lower() for name in of_frame.names if name.isidentifier()}) == len(of_frame)
        stored = of_frame if is_plain else schemas.renamed(of_frame, schemas.plain_names(len(of_frame)))
        bare = not inferred and of_records is not schema
        layout = self._arrow_schema(stored)
        encoder = Encoder(of_records, layout, verify=verifySchema and not inferred, inferred=inferred, bare=bare)
        files = self.input_of(
            data, folder, partial(SaveRows, codec=None, encoder=encoder, format=self.format), self.format
        )
        reader = self.read.format(self.format)
        if (
            self.format == "arrow"
        ):  # Sail takes the schema from a file, and would refuse one that differed in any detail
            files.add("empty.arrow", empty_file(layout))
        frame = files.read((reader if self.format == "arrow" else reader.schema(stored)).load)
        return frame if is_plain else frame.toDF(*of_frame.names)

    def input_of(self, rdd: RDD[Any], folder: str, sink: Callable[[Output], Save], suffix: str) -> RddInput:
        files = RddInput(self.shared, folder, unwrap(self.owner.sparkContext, [rdd])[0], sink, suffix)
        if self.format != "arrow":  # Spark lists a folder once, as soon as it sees a plan
            files.write()
        return files

    def _arrow_schema(self, schema: Any) -> Any:
        """As the server itself would have it, with its marks for vectors and the like."""
        return super().createDataFrame([], schema)._to_table()[0].schema

    def rdd_of(self, frame: Any) -> RDD[Any]:
        """The query runs when the partitions are first needed."""
        site, folder, shared = call_site(), self.new_folder(), self.shared

        def make() -> Any:
            with self._one_file():
                return outputs.dataset_of(frame, shared, folder, self.format, site)

        frame = frames.DataFrame(frame._plan, self)  # the caller's keeps the RDD, and a cycle would keep the files
        return wrap(self.owner.sparkContext, LazyDataset(shared.engine, make))

    def new_folder(self) -> str:
        return self.shared.new_folder(self.owner.conf.getAll.get(EXCHANGE_DIR.key), self.is_remote)

    @cached_property
    def format(self) -> str:
        """Of the files that cross. Sail reads and writes Arrow's, and Spark does not."""
        try:
            _ = self.is_remote and self.read.format("arrow").schema("c0 int").load([]).schema
        except PySparkException as error:
            if "DATA_SOURCE_NOT_FOUND" in str(error):
                return "parquet"
        return "arrow"

    @contextmanager
    def _one_file(self) -> Iterator[None]:
        if is_remote_sail := self.is_remote and self.format == "arrow":
            self._client.set_in_sail("minimum_parallel_output_files", 1)
        try:
            yield
        finally:
            if is_remote_sail:
                self._client.set_in_sail("minimum_parallel_output_files", 4)


def _time_zone() -> dict[str, str]:
    """A JVM takes its zone from TZ, and Sail only from the system."""
    from zoneinfo import ZoneInfo

    with suppress(KeyError, ValueError, OSError):
        return {"spark.sql.session.timeZone": ZoneInfo(os.environ["TZ"].lstrip(":")).key}
    return {}


class _FrameMethods:
    """What a DataFrame has in PySpark with a JVM, and lacks or does otherwise in the client."""

    _session: Connection

    @cached_property
    def rdd(self) -> RDD[Any]:
        return self._session.rdd_of(self)

    @property
    def sparkSession(self) -> Any:
        is_for_client = str(sys._getframe(1).f_globals.get("__name__")).startswith("pyspark.sql.connect.")
        return self._session if is_for_client else self._session.owner

    def foreach(self, f: Callable[[Any], None]) -> None:
        self.rdd.foreach(f)

    def foreachPartition(self, f: Callable[[Iterator[Any]], None]) -> None:
        self.rdd.foreachPartition(f)

    def toJSON(self: Any, use_unicode: bool = True) -> RDD[Any]:
        texts: RDD[Any] = _to_json(self).rdd._then(Item(0))
        return texts if use_unicode else texts.map(str.encode)


class _UdfSerializer:
    def dumps(self, value: Any) -> bytes:
        connection = sessions.SparkSession.active()
        return udfs.dumps(value, None if connection.is_remote else connection.shared)


_to_json = frames.DataFrame.toJSON
for _name in ("rdd", "sparkSession", "foreach", "foreachPartition", "toJSON"):
    setattr(frames.DataFrame, _name, vars(_FrameMethods)[_name])
for _name in ("expressions", "plan"):
    client.load(f"sql.connect.{_name}").CloudPickleSerializer = _UdfSerializer
