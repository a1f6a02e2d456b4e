import logging
import pstats
from concurrent.futures import ThreadPoolExecutor

import pytest

from emberline import BasicProfiler, InheritableThread, SparkConf, SparkContext, TaskContext, inheritable_thread_target
from emberline.errors import AnalysisException, SparkNoSuchElementException, UnsupportedError
from emberline.sql import Row, SparkSession, SQLContext
from emberline.testing import utils
from tests.cli.running import python


@pytest.fixture(scope="class")
def spark():
    with SparkSession.builder.master("local[2]").appName("session").config(map={"my.flag": True}).getOrCreate() as it:
        yield it
    assert SparkSession.getActiveSession() is None


class TestSession:
    def test_there_is_one_session(self, spark):
        assert SparkSession.builder.config("my.later", 1).getOrCreate() is spark is SparkSession.active()
        assert SQLContext(spark.sparkContext).sparkSession is spark
        assert [spark.conf.get(key) for key in ("spark.app.name", "my.flag", "my.later")] == ["session", "true", "1"]
        assert spark.newSession().conf.get("my.later", None) is None

    def test_conf_refuses_what_it_cannot_do(self, spark):
        with pytest.raises(SparkNoSuchElementException):
            spark.conf.get("never.set")
        with pytest.raises(AnalysisException, match="builder"):
            spark.conf.set("spark.executor.memory", "1g")

    def test_text_is_read_as_rows(self, spark, tmp_path):
        (tmp_path / "a,1.txt").write_text("x\n")
        (tmp_path / "b.txt").write_text("y;z\nw\n")
        lines = spark.read.text(str(tmp_path / "b.txt")).rdd
        assert lines.glom().collect() == [[Row(value="y;z"), Row(value="w")]]
        assert lines.map(lambda row: row.value).first() == "y;z"

        def values(*paths, **options):
            return [
                row[0] for row in spark.read.text([str(tmp_path / path) for path in paths], **options).rdd.collect()
            ]

        assert values("a,1.txt", "b.txt") == values(".") == ["y;z", "w", "x"]
        assert values("b.txt", lineSep=";") == ["y", "z\nw\n"]
        assert values(".", wholetext=True, pathGlobFilter="b*") == ["y;z\nw\n"]
        with pytest.raises(AnalysisException, match="missing"):
            values("missing")

    @pytest.mark.parametrize(
        "touch",
        [
            lambda spark: spark.sql("select 1"),
            lambda spark: spark.read.csv("x"),
            lambda spark: spark.read.text(__file__).show(),
            lambda spark: spark.sparkContext.range(1).toDF(),
            lambda spark: spark._jvm.org.apache.hadoop.fs.FileUtil.copy("x"),
            lambda spark: spark._jsc.addJar("x"),
        ],
    )
    def test_the_rest_of_spark_gives_one_error(self, spark, touch):
        with pytest.raises(UnsupportedError, match="`sql` extra"):
            touch(spark)

    def test_a_dataframe_call_gives_the_install_command(self, spark):
        for touch in (spark.sparkContext.range(1).toDF, lambda: spark.createDataFrame([]), lambda: spark.read.json):
            with pytest.raises(UnsupportedError, match=r"pip install '\.\[sql\]'"):
                touch()

    def test_hadoop_settings_reach_the_readers(self, spark, tmp_path):
        (tmp_path / "a").write_text("1|2")
        hadoop = spark._jsc.hadoopConfiguration()
        hadoop.set("textinputformat.record.delimiter", "|")
        assert spark.sparkContext.textFile(str(tmp_path / "a")).collect() == ["1", "2"]
        hadoop.unset("textinputformat.record.delimiter")
        assert spark.sparkContext.textFile(str(tmp_path / "a")).collect() == ["1|2"]

    def test_the_scala_context_answers_what_libraries_ask(self, spark):
        sc = spark.sparkContext
        scala = sc._jsc.sc()
        assert scala.maxNumConcurrentTasks(scala.resourceProfileManager().resourceProfileFromId(0)) == 2
        assert (scala.isStopped(), scala.conf().get("spark.app.name")) == (False, "session")
        kept = sc.range(3).map(str).cache()
        sc._jsc.getPersistentRDDs()[kept.id()].unpersist()
        assert (kept.is_cached, sc._jsc.getPersistentRDDs()) == (False, {})

    def test_stop_iteration_on_the_driver_is_an_error_too(self, spark):
        def stop(a, b):
            raise StopIteration

        pairs = spark.sparkContext.parallelize([(1, 1), (1, 1)], 2)
        for action in (pairs.reduce, pairs.reduceByKeyLocally):
            with pytest.raises(RuntimeError, match="StopIteration"):
                action(stop)

    def test_an_accumulators_bound_method_can_be_the_task(self, spark):
        total = spark.sparkContext.accumulator(0)
        spark.sparkContext.range(5, numSlices=3).foreach(total.add)
        assert total.value == 10

    def test_log4j_loggers_are_python_loggers(self, spark, caplog):
        log4j = spark._jvm.org.apache.log4j
        logger = log4j.LogManager.getLogger("my.job")
        logger.setLevel(log4j.Level.INFO)
        logger.debug("hidden")
        logger.info("100%s")
        assert caplog.record_tuples == [("my.job", logging.INFO, "100%s")]

    def test_threads_inherit_properties_as_they_were(self, spark):
        sc, seen = spark.sparkContext, []

        def look():
            seen.append(sc.range(1).map(lambda _: TaskContext.get().getLocalProperty("k")).first())

        thread = InheritableThread(look)
        sc.setLocalProperty("k", "parent")
        thread.start()
        wrapped = inheritable_thread_target(spark)(look)
        sc.setLocalProperty("k", "later")
        thread.join()
        with ThreadPoolExecutor(1) as pool:
            pool.submit(wrapped).result()
            pool.submit(look).result()
        assert seen == ["parent", "parent", None]


def test_set_log_level_governs_log4j_loggers_with_no_handler_set_up():
    printed = python("""
        import sys
        from emberline.api.jvm import Jvm, set_log_level
        sys.stderr = sys.stdout
        get = Jvm().org.apache.log4j.LogManager.getLogger
        parent, child = get("a"), get("a.b")
        child.info("below the default")
        set_log_level("info")
        child.info("shown once")
        set_log_level("OFF")
        parent.fatal("silenced")
    """)
    assert [line.split(" ", 2)[2] for line in printed.splitlines()] == ["INFO a.b: shown once"]


def test_profiles_add_up_over_tasks(tmp_path, capsys):
    class Custom(BasicProfiler):
        def show(self, id):
            print("custom")
            super().show(id)

    def heavy(n):
        return n % 3, n

    with SparkContext("local[2]", conf=SparkConf().set("spark.python.profile", True), profiler_cls=Custom) as sc:
        assert sc.range(100, numSlices=4).map(heavy).reduceByKey(max).collectAsMap() == {0: 99, 1: 97, 2: 98}
        sc.show_profiles()
        sc.dump_profiles(str(tmp_path))
    printed = capsys.readouterr().out
    assert "custom" in printed
    assert "(heavy)" in printed
    profile = pstats.Stats(*map(str, tmp_path.glob("rdd_*.pstats"))).get_stats_profile()
    assert profile.func_profiles["heavy"].ncalls == "100"


class TestReusedCase(utils.ReusedPySparkTestCase):
    @classmethod
    def master(cls):
        return "local[1]"

    def test_it_has_the_context_it_asked_for(self):
        with utils.QuietTest(self.sc):
            assert not logging.getLogger("emberline.cluster").isEnabledFor(logging.ERROR)
        assert (self.sc.master, self.sc.range(3).sum()) == ("local[1]", 3)


class TestFreshCase(utils.PySparkTestCase):
    def test_it_has_a_context(self):
        assert self.sc is SparkContext.getOrCreate()
        assert self.sc.appName == "TestFreshCase"
