"""The file methods of SparkContext and RDD, on real executors."""

import os

import pytest

from emberline.errors import InputError, JobFailedError, OutputExistsError, SettingError, UnsupportedError
from emberline.sql import Row
from emberline.statcounter import StatCounter
from tests.formats.both_ways import IO, NEW_IN, NEW_OUT, OLD
from tests.formats.reading import write_tree

PAIRS = [(1, "a"), (2, "é"), (3, "")]


@pytest.mark.parametrize(("codec", "suffix"), [(None, ""), (IO + "compress.GzipCodec", ".gz"), ("zstd", ".zst")])
def test_text_round_trip(ctx, tmp_path, codec, suffix):
    ctx.parallelize([1, "é", None, b"raw"], 5).saveAsTextFile(tmp_path / "out", codec)
    assert os.listdir(tmp_path) == ["out"]
    assert sorted(os.listdir(tmp_path / "out")) == ["_SUCCESS", *(f"part-0000{index}{suffix}" for index in range(5))]
    assert ctx.textFile(tmp_path / "out").collect() == ["1", "é", "None", "raw"]


def test_a_record_is_spelled_before_its_generator_changes_it(ctx, tmp_path):
    def growing(numbers):
        seen = []
        for number in numbers:
            seen.append(number)
            yield seen

    ctx.parallelize(range(3), 1).mapPartitions(growing).saveAsTextFile(tmp_path / "out")
    assert (tmp_path / "out" / "part-00000").read_text() == "[0]\n[0, 1]\n[0, 1, 2]\n"


def test_files_are_listed_once_on_first_use_from_the_folder_of_the_call(ctx, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lines = ctx.textFile("in").map(str.upper)
    with pytest.raises(InputError, match=f"does not exist: file:{tmp_path}/in"):
        lines.count()
    monkeypatch.chdir("/")
    write_tree(tmp_path, ["in/a"])
    assert lines.collect() == ["IN/A"]
    write_tree(tmp_path, ["in/b"])
    assert lines.collect() == ["IN/A"]
    (tmp_path / "in" / "a").unlink()
    with pytest.raises(JobFailedError, match="in/a was there when the driver listed it") as failure:
        lines.collect()
    assert isinstance(failure.value.__cause__, InputError)
    with pytest.raises(InputError):
        ctx.sequenceFile(tmp_path / "nothing")


def test_whole_files(ctx, tmp_path):
    write_tree(tmp_path, ["a", "sub/b"])
    assert ctx.wholeTextFiles(tmp_path).collect() == [(f"file:{tmp_path}/a", "a\n")]
    assert ctx.wholeTextFiles(tmp_path, use_unicode=False).values().collect() == [b"a\n"]
    assert ctx.binaryFiles(tmp_path / "sub").values().collect() == [b"sub/b\n"]
    assert ctx.binaryRecords(tmp_path / "sub", 3).collect() == [b"sub", b"/b\n"]


def test_encoding(ctx, tmp_path):
    (tmp_path / "f").write_bytes(b"caf\xe9 \x80\n")
    assert ctx.textFile(tmp_path, encoding="cp1252").collect() == ["café €"]
    assert ctx.wholeTextFiles(tmp_path, encoding="cp1252").values().collect() == ["café €\n"]


@pytest.mark.parametrize("pairs", [PAIRS, []])
def test_sequence_and_pickle_round_trips(ctx, tmp_path, pairs):
    ctx.parallelize(pairs, 2).saveAsSequenceFile(tmp_path / "sequence", "snappy")
    ctx.parallelize(pairs, 2).saveAsPickleFile(tmp_path / "pickle")
    assert ctx.sequenceFile(tmp_path / "sequence").collect() == pairs
    assert ctx.pickleFile(tmp_path / "pickle").collect() == pairs


def test_hadoop_families_take_their_options_from_conf(ctx, tmp_path):
    out = str(tmp_path / "out")
    ctx.parallelize(PAIRS, 1).saveAsNewAPIHadoopDataset(
        {
            "mapreduce.job.outputformat.class": NEW_OUT + "TextOutputFormat",
            "mapred.output.dir": out,
            "mapreduce.output.textoutputformat.separator": " ",
        }
    )
    assert (tmp_path / "out" / "part-r-00000").read_text() == "1 a\n2 é\n3 \n"
    conf = {"mapred.input.dir": out, "key.value.separator.in.input.line": " "}
    read = ctx.newAPIHadoopRDD(NEW_IN + "KeyValueTextInputFormat", IO + "Text", IO + "Text", conf=conf)
    assert read.collect() == [("1", "a"), ("2", "é"), ("3", "")]
    conf = {"textinputformat.record.delimiter": "é\n"}
    read = ctx.hadoopFile(out, OLD + "TextInputFormat", IO + "LongWritable", IO + "Text", conf=conf)
    assert read.collect() == [(0, "1 a\n2 "), (9, "3 \n")]


def test_mixed_integers_need_their_class_named(ctx, tmp_path):
    pairs = ctx.parallelize([("a", 1), ("b", 2**40)], 2)
    with pytest.raises(JobFailedError, match=r"1099511627776 as IntWritable.*LongWritable"):
        pairs.saveAsSequenceFile(tmp_path / "out")
    pairs.saveAsHadoopFile(tmp_path / "out", OLD + "SequenceFileOutputFormat", valueClass=IO + "LongWritable")
    assert ctx.sequenceFile(tmp_path / "out").collect() == pairs.collect()


def test_a_failed_save_leaves_nothing_and_the_rerun_works(ctx, tmp_path):
    out = tmp_path / "new" / "out"
    with pytest.raises(JobFailedError, match="ZeroDivisionError"):
        ctx.parallelize(range(8), 8).map(lambda number: 1 // (number - 5)).saveAsTextFile(out)
    assert os.listdir(tmp_path) == []
    ctx.emptyRDD().saveAsTextFile(out)
    assert os.listdir(out) == ["_SUCCESS"]
    with pytest.raises(OutputExistsError):
        ctx.parallelize([1]).saveAsTextFile(out)


def test_what_cannot_be_honoured_is_refused_before_any_job(ctx, tmp_path):
    pairs, out = ctx.parallelize(PAIRS), tmp_path / "out"
    refusals = [
        (UnsupportedError, "com.acme.Format", lambda: ctx.hadoopFile(out, "com.acme.Format", "k", "v")),
        (
            UnsupportedError,
            "com.acme.Format",
            lambda: pairs.saveAsHadoopDataset({"mapred.output.format.class": "com.acme.Format"}),
        ),
        (UnsupportedError, "com.acme.Converter", lambda: ctx.sequenceFile(out, keyConverter="com.acme.Converter")),
        (
            UnsupportedError,
            "com.acme.Key",
            lambda: pairs.saveAsHadoopFile(out, OLD + "SequenceFileOutputFormat", "com.acme.Key", "v"),
        ),
        (UnsupportedError, "LzoCodec.*GzipCodec", lambda: pairs.saveAsTextFile(out, "LzoCodec")),
        (SettingError, "inputdir", lambda: ctx.hadoopRDD(OLD + "TextInputFormat", "k", "v")),
        (ValueError, "recordLength", lambda: ctx.binaryRecords(out, 0)),
        (ValueError, "use_unicode", lambda: ctx.textFile(out, use_unicode=False, encoding="latin-1")),
    ]
    for error, message, call in refusals:
        with pytest.raises(error, match=message):
            call()
    assert os.listdir(tmp_path) == []


def test_records_that_are_not_pairs_are_shown(ctx, tmp_path):
    with pytest.raises(JobFailedError, match="has the record 'ab'"):
        ctx.parallelize(["ab"]).saveAsHadoopFile(tmp_path / "out", OLD + "TextOutputFormat")


def test_pickle_files_name_our_classes_as_pyspark_does(ctx, tmp_path):
    groups = ctx.parallelize([(1, 2), (1, 3)], 1).groupByKey()
    groups.map(lambda pair: (pair[1], Row(a=1), StatCounter(pair[1]))).saveAsPickleFile(tmp_path / "first")
    ctx.pickleFile(tmp_path / "first").saveAsPickleFile(tmp_path / "again")
    for folder in (tmp_path / "first", tmp_path / "again"):
        assert b"emberline" not in (folder / "part-00000").read_bytes()
        ((group, row, stats),) = ctx.pickleFile(folder).collect()
        assert (list(group), row.a, stats.mean()) == ([2, 3], 1, 2.5)
