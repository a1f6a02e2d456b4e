import datetime
import gc
import json
import traceback
from decimal import Decimal
from pathlib import Path

import pytest
from pyspark import Row, SparkFiles
from pyspark.errors import AnalysisException, PySparkValueError
from pyspark.ml.linalg import Vectors
from pyspark.sql import DataFrame, SQLContext, types
from pyspark.sql import functions as F
from pyspark.testing import assertDataFrameEqual

from emberline.api.sql.bridge import plans
from emberline.errors import JobFailedError, UnsupportedError
from emberline.lineage.flow import Operator, just
from emberline.records.types import describe
from tests.api.released import stored
from tests.waiting import wait_until


def counting(sc, count=6):
    seen = sc.accumulator(0)
    return seen, sc.range(count, numSlices=3).map(lambda n: (seen.add(1) or n, str(n)))


def crossings(sc):
    return set(Path(sc._temp_dir, "sql").glob("x*"))


class TestToDataFrame:
    def test_with_a_schema_nothing_runs_before_an_action(self, spark, sc):
        seen, pairs = counting(sc)
        frame = spark.createDataFrame(pairs, "n int, text string").where("n > 0")
        assert frame.columns == ["n", "text"]
        frame.createOrReplaceTempView("Lazy")
        spark.sql("select n from Lazy").createOrReplaceTempView("lazier")
        query = spark.sql("/* a comment */ select sum(n) from lazier")
        assert spark.catalog.tableExists("Lazy")
        assert (spark.range(3).count(), seen.value) == (3, 0)
        assert (query.first()[0], frame.count(), seen.value) == (15, 5, 6)

    def test_an_error_has_the_users_line_and_the_next_action_tries_again(self, spark, sc, tmp_path):
        def checked(n):
            return (int((tmp_path / "divisor").read_text()) // n,)

        frame = sc.range(1, 3).map(checked).toDF("n long")
        with pytest.raises(JobFailedError) as failure:
            frame.show()
        assert 'return (int((tmp_path / "divisor")' in "".join(traceback.format_exception(failure.value))
        (tmp_path / "divisor").write_text("4")
        assert frame.collect() == [(4,), (2,)]

    def test_types_are_inferred_from_more_records_or_a_sample(self, spark, sc):
        late = sc.range(300, numSlices=2).map(lambda n: (n, "x" if n > 150 else None))
        with pytest.raises(PySparkValueError, match="samplingRatio"):
            late.toDF()
        assert late.toDF(["n"], 1.0).dtypes == [("n", "bigint"), ("_2", "string")]
        assert spark.createDataFrame(late, samplingRatio=0.5).count() == 300
        assert sc.parallelize([(None, []), (1.5, [1])]).toDF().dtypes == [("_1", "double"), ("_2", "array<bigint>")]

    @pytest.mark.parametrize(
        ("record", "schema", "condition"),
        [
            (("one",), "n int", "FIELD_DATA_TYPE_UNACCEPTABLE_WITH_NAME"),
            ((1,), "x double", "FIELD_DATA_TYPE_UNACCEPTABLE_WITH_NAME"),
            ((1 << 31,), "n int", "VALUE_OUT_OF_BOUNDS"),
            ((None,), "n int not null", "FIELD_NOT_NULLABLE_WITH_NAME"),
            ((1, 2), "n int", "FIELD_STRUCT_LENGTH_MISMATCH"),
            (([1, "2"],), "n array<int>", "element in array field n"),
            ((Decimal(1000),), "d decimal(4,2)", "does not fit decimal"),
            ("one", "int", "field value"),
        ],
    )
    def test_a_record_that_does_not_fit_is_refused(self, sc, record, schema, condition):
        with pytest.raises(JobFailedError, match=condition):
            sc.parallelize([record], 1).toDF(schema).collect()

    def test_any_names_will_do_and_bare_values_are_a_column(self, spark, sc):
        assert sc.parallelize([(1, 2, 3)]).toDF(["a.b", "k", "k"]).rdd.first().__fields__ == ["a.b", "k", "k"]
        assert repr(spark.createDataFrame(sc.range(2), types.IntegerType()).collect()) == "[Row(value=0), Row(value=1)]"

    def test_a_generator_may_reuse_its_record(self, sc):
        def reusing(numbers):
            record = {}
            for record["n"] in numbers:
                yield record

        assert sc.range(3, numSlices=1).mapPartitions(reusing).toDF().collect() == [(0,), (1,), (2,)]

    def test_json_records_may_be_arrays_dicts_or_several_lines(self, spark, sc):
        texts = ['{"a": 1}', '[{"a": 2}, {"a": 3}]', json.dumps({"a": 4}, indent=2), {"a": 5}, "", b'{"a": 6}\r\n']
        assert spark.read.json(sc.parallelize(texts, 3), multiLine=True).collect() == [(n,) for n in range(1, 7)]

    def test_csv_has_one_header_and_waits_if_it_has_a_schema(self, spark, sc):
        lines = sc.parallelize(["\ufeffn;s\r", '1;"a;b"', "", "2;é", "n;s", "3;"], 4)
        frame = spark.read.csv(lines, sep=";", header=True, inferSchema=True)
        assert frame.collect() == [Row(n=1, s="a;b"), Row(n=2, s="é"), Row(n=3, s=None)]
        assert frame.columns == ["n", "s"]
        seen, pairs = counting(sc, 2)
        frame = spark.read.schema("a int, b string").csv(pairs.map(lambda pair: f"{pair[0]},{pair[1]}"))
        assert (seen.value, frame.collect()) == (0, [(0, "0"), (1, "1")])

    def test_text_is_inferred_from_every_record(self, spark, sc, tmp_path):
        late = sc.range(3000, numSlices=2).map(lambda n: '{"a": 1}' if n < 2999 else '{"a": 1.5, "b": "x"}')
        assert spark.read.json(late).tail(1) == [(1.5, "x")]
        (tmp_path / "year=2020").mkdir()
        (tmp_path / "year=2020/a.csv").write_text("n,s\n" + "1,a\n" * 2000 + "1.5\n")
        assert spark.read.csv(str(tmp_path), header=True, inferSchema=True).tail(1) == [(1.5, None, "2020")]

    def test_a_files_encoding_is_heeded_and_a_missing_one_is_an_error(self, spark, tmp_path):
        (tmp_path / "a.csv").write_bytes("shop,n\r\nnörth,1\r\n".encode("cp1252"))
        (tmp_path / "a.json").write_bytes('{\n"shop": "nörth"}'.encode("utf-16"))
        frame = spark.read.csv(f"{tmp_path}/*.csv", header=True, inferSchema=True, encoding="windows-1252")
        assert frame.collect() == [("nörth", 1)]
        assert spark.read.json(f"{tmp_path}/a.json", multiLine=True, encoding="UTF-16").collect() == [("nörth",)]
        for read in (spark.read.csv, spark.read.parquet, spark.read.load):
            with pytest.raises(AnalysisException, match=r"PATH_NOT_FOUND.*mistyped"):
                read(f"{tmp_path}/mistyped")


class TypeOfBatches(Operator, frozen=True):
    def apply(self, flow):
        return just(*{describe(batch.type) for batch in flow.batches()})


class TestToRdd:
    def test_order_survives_both_ways(self, sc):
        frame = sc.range(60_000, numSlices=5).map(lambda n: (n, n % 7)).toDF("n long, k int").where("k > 0")
        kept = [n for n in range(60_000) if n % 7]
        parts = frame.rdd.keys().glom().collect()
        assert [n for part in parts for n in part] == kept == frame.toArrow()["n"].to_pylist()
        assert min(map(len, parts)) > 20_000
        assert frame.orderBy(F.desc("n")).rdd.keys().collect() == kept[::-1]
        assert frame.union(frame).rdd.keys().collect() == kept * 2

    def test_the_partitions_that_a_program_asks_for_are_kept(self, spark):
        numbers = spark.range(0, 30_000, 1, 3)
        assert numbers.rdd.glom().map(lambda rows: (rows[0].id, len(rows))).collect() == [
            (start, 10_000) for start in (0, 10_000, 20_000)
        ]
        keyed = numbers.selectExpr("id % 5 as k", "id")
        for count, frame in ((4, keyed.repartition(4, "k")), (2, keyed.repartition("k"))):
            parts = frame.sortWithinPartitions("k", "id").rdd.map(tuple).glom().collect()
            assert len(parts) == count
            assert all(part == sorted(part) for part in parts)
            assert sorted(key for part in parts for key in dict(part)) == [0, 1, 2, 3, 4]
        assert keyed.coalesce(1).rdd.getNumPartitions() == 1
        assert keyed.where("k < 0").rdd.collect() == []

    def test_rows_arrive_as_typed_columns(self, spark):
        frame = spark.sql(
            "select 1 n, 1.5f x, true b, 's' s, x'00' raw, array(1, null) items, struct(date'2020-02-29' d) nested, "
            "timestamp_ntz'2020-01-01 01:02:03.4' t, interval 1 day i"
        )
        assert frame.rdd._lazy.summarize(TypeOfBatches()) == [
            "Row[n: int, x: float, b: bool, s: str, raw: bytes, items: list[int | None], nested: Row[d: date], "
            "t: datetime, i: timedelta]"
        ]
        assert frame.rdd.collect() == frame.collect()
        assert frame.rdd.first().t == datetime.datetime(2020, 1, 1, 1, 2, 3, 400_000)

    def test_foreach_and_to_json_run_on_the_executors(self, spark, sc):
        total, frame = sc.accumulator(0), spark.range(4).withColumn("s", F.lit("é"))
        frame.foreach(lambda row: total.add(row.id))
        frame.foreachPartition(lambda rows: total.add(100 * len(list(rows))))
        assert total.value == 406
        assert frame.toJSON().take(2) == ['{"id":0,"s":"é"}', '{"id":1,"s":"é"}']

    def test_vectors_cross_both_ways(self, sc):
        vectors = [Vectors.dense(1, 2), None, Vectors.sparse(3, [1], [2.0])]
        frame = sc.parallelize(vectors, 2).map(lambda vector: Row(features=vector)).toDF()
        assert frame.dtypes == [("features", "vector")]
        assert frame.rdd.keys().collect() == vectors

    def test_text_is_still_read_by_the_executors_and_is_a_dataframe_too(self, spark, tmp_path):
        (tmp_path / "a.txt").write_bytes("é\nb\n".encode("utf-16"))
        (tmp_path / "b.txt").write_text("c\nd\n")
        assert spark.read.text(tmp_path / "a.txt").rdd.keys().collect() == ["é", "b"]
        assert spark.read.text(str(tmp_path / "b.txt")).where("value > 'c'").collect() == [("d",)]


def test_a_query_gets_all_cores_only_if_it_hides_the_order_of_its_input(spark):
    def shows_order(frame):
        plan = frame._plan.to_proto(spark.client)
        return plans.shows_order(plan, plans.words_of(plan))

    frame = spark.range(9)
    groups = frame.groupBy("id")
    showing = [frame.where("id > 1"), groups.agg(F.first("id")), frame.sort("id").where("id > 1")]
    hiding = [groups.count(), frame.join(frame, "id"), frame.sort("id").limit(3), spark.sql("select sum(1)")]
    assert all(map(shows_order, [*showing, frame.limit(3).groupBy().count()]))
    assert not any(map(shows_order, hiding))


def test_files_go_when_nothing_can_read_them(spark, sc):
    gc.collect()
    before = crossings(sc)
    spark.createDataFrame(sc.range(3), "int").createOrReplaceTempView("numbers")
    rows = spark.table("numbers").rdd.map(lambda row: row.value)
    by_argument = spark.sql("select * from {frame}", frame=sc.range(2).toDF("int"))
    gc.collect()
    assert (rows.sum(), by_argument.count(), len(crossings(sc) - before)) == (3, 2, 3)
    del rows, by_argument
    spark.catalog.dropTempView("numbers")
    wait_until(lambda: gc.collect() is None or not crossings(sc) - before)


class TestUdfs:
    def test_they_see_broadcasts_rows_added_files_and_modules(self, spark, sc, tmp_path):
        (tmp_path / "udf_helper.py").write_text("from pyspark import SparkContext, RDD\nMARK = '!'")
        (tmp_path / "word.txt").write_text("?")
        sc.addPyFile(str(tmp_path / "udf_helper.py"))
        sc.addFile(str(tmp_path / "word.txt"))
        names = sc.broadcast({1: Row(name="one")})

        @F.udf("name string, is_row boolean")
        def look_up(pair):
            import udf_helper

            name = names.value[pair.id].name + udf_helper.MARK + Path(SparkFiles.get("word.txt")).read_text()
            return Row(name=name, is_row=isinstance(pair, Row) and isinstance(names.value[1], Row))

        assert spark.range(1, 2).select(look_up(F.struct("id"))).first()[0] == Row(name="one!?", is_row=True)

    def test_pandas_and_registered_ones_work(self, spark, sc):
        factor = sc.broadcast(3)
        spark.udf.register("tripled", F.pandas_udf(lambda numbers: numbers * factor.value, "long"))
        assert spark.sql("select tripled(id) from range(3)").rdd.keys().collect() == [0, 3, 6]

    def test_an_accumulator_is_refused(self, spark, sc):
        total = sc.accumulator(0)
        with pytest.raises(UnsupportedError, match=r"df\.foreach"):
            spark.range(1).select(F.udf(lambda n: total.add(n))("id")).collect()


class TestOnePyspark:
    def test_there_is_one_row_and_stored_ones_open(self, spark, sc):
        assert type(spark.range(1).first()) is type(spark.range(1).rdd.first()) is types.Row is Row
        assert repr(sc.pickleFile(stored.HERE / "pickle_file").first()) == "Row(name='Ada', age=36)"

    def test_every_way_to_a_session_has_the_context(self, spark, sc):
        old = SQLContext(sc)
        frame = old.createDataFrame(sc.parallelize([Row(n=1)])).repartition("n")
        old.registerDataFrameAsTable(frame, "old")
        assert isinstance(frame, DataFrame)
        assert frame.sparkSession is spark
        assert "old" in old.tableNames()
        assertDataFrameEqual(old.sql("select * from old"), spark.createDataFrame([(1,)], ["n"]))
        other = spark.newSession()
        assert other.sparkContext is sc
        assert not other.catalog.tableExists("old")

    def test_settings_reach_the_engine(self, spark):
        assert spark.conf.get("spark.sql.ansi.enabled") == "true"
        spark.conf.set("spark.sql.session.timeZone", "Asia/Tokyo")
        assert spark.sql("select hour(timestamp'2020-01-01 00:00:00Z')").first()[0] == 9
        spark.conf.unset("spark.sql.session.timeZone")

    def test_errors_are_pysparks_and_name_what_is_lacking(self, spark):
        with pytest.raises(AnalysisException, match="nowhere"):
            spark.range(1).select("nowhere").collect()
        with pytest.raises(TypeError, match="`condition` should be"):
            spark.range(1).where(1.5)
        with pytest.raises(Exception, match="java_method"):
            spark.sql("select java_method('java.util.UUID', 'randomUUID')").collect()
        from pyspark.ml.classification import LogisticRegression

        with pytest.raises(UnsupportedError, match="LogisticRegression"):
            LogisticRegression()
