"""What each engine does with files in `test_with_spark`. Run as a script, it is real PySpark's turn."""

import bz2
import gzip
import pickle
import random
import sys
from pathlib import Path

OLD, IO = "org.apache.hadoop.mapred.", "org.apache.hadoop.io."
NEW_IN, NEW_OUT = "org.apache.hadoop.mapreduce.lib.input.", "org.apache.hadoop.mapreduce.lib.output."
CODECS = {name: f"{IO}compress.{name}Codec" for name in ("Default", "Gzip", "BZip2", "Snappy", "Lz4")}
COMPRESS = "mapreduce.output.fileoutputformat.compress"

LINES = [f"{number} é {random.Random(number).randbytes(40).hex()}" for number in range(4000)]
PAIRS = list(enumerate(LINES))
VALUES = {"null": None, "bool": True, "long": 2**40, "double": 0.1, "bytes": b"\0\xff", "map": {"a": {1: 2.5}, 2: None}}
SPELLED = [(1, None), (None, "v"), (None, None), (True, 1e10), (1.5e-5, b"ab"), ("k", {"a": 1}), (2**40, 1234567.0)]
QUIET = [("spark.ui.enabled", "false"), ("spark.ui.showConsoleProgress", "false")]
NUMBER_CLASSES = {"Float": 1.5, "Short": -3, "VInt": 300, "VLong": -(2**40)}


def make_inputs(folder):
    rng = random.Random(5)
    folder.mkdir()
    for index in range(6):
        pieces = rng.choices([b"word", b"\xc3\xa9", b"\xe9", b"\t", b"\n", b"\r\n", b"\r", b"<>"], k=index**2 * 5)
        (folder / f"mixed{index}.txt").write_bytes(b"\xef\xbb\xbf" * (index == 3) + b"".join(pieces))
    data = "\n".join(LINES).encode()
    (folder / "mixed6.gz").write_bytes(gzip.compress(data[:300]))
    (folder / "blocks.bz2").write_bytes(bz2.compress(data, 1))
    (folder / "streams.bz2").write_bytes(bz2.compress(data[:150_000], 1) + bz2.compress(data[150_000:], 1))
    (folder / "records.bin").write_bytes(rng.randbytes(700))


def read_inputs(sc, folder):
    """The partitions that each way of reading gives."""
    mixed, text = f"{folder}/mixed*", (IO + "LongWritable", IO + "Text")
    small = {"mapreduce.input.fileinputformat.split.maxsize": "75"}
    delimited = small | {"textinputformat.record.delimiter": "<>"}
    short = {"mapreduce.input.linerecordreader.line.maxlength": "7", "mapred.input.dir": mixed}
    rdds = {
        "text": sc.textFile(mixed),
        "text in 23": sc.textFile(mixed, 23),
        "list": sc.textFile(f"{folder}/mixed5.txt,{folder}/mixed{{2,1}}.txt", 4),
        "bzip2 in 3": sc.textFile(f"{folder}/blocks.bz2", 3),
        "bzip2 in 11": sc.textFile(f"{folder}/*.bz2", 11),
        "whole": sc.wholeTextFiles(mixed),
        "whole in 5": sc.wholeTextFiles(mixed, 5),
        "binary": sc.binaryFiles(mixed, 3),
        "records": sc.binaryRecords(f"{folder}/records.bin", 7),
        "offsets": sc.hadoopFile(mixed, OLD + "TextInputFormat", *text),
        "key-value": sc.hadoopFile(mixed, OLD + "KeyValueTextInputFormat", IO + "Text", IO + "Text"),
        "new API": sc.newAPIHadoopFile(f"{folder}/mixed4.txt", NEW_IN + "TextInputFormat", *text, conf=small),
        "short lines": sc.hadoopRDD(OLD + "TextInputFormat", *text, conf=short),
        "short records": sc.hadoopRDD(OLD + "TextInputFormat", *text, conf=short | delimited),
        "delimiter": sc.newAPIHadoopFile(f"{folder}/mixed5.txt", NEW_IN + "TextInputFormat", *text, conf=delimited),
    }
    return {name: rdd.glom().collect() for name, rdd in rdds.items()}


def write_outputs(sc, folder, row):
    class Local:
        def __repr__(self):
            return "a class of the program's own"

    lines, pairs = sc.parallelize(LINES, 1), sc.parallelize(PAIRS, 1)
    sc.parallelize([1, "é", None, (1, "a"), b"raw"], 3).saveAsTextFile(f"{folder}/plain-text")
    sc.parallelize(SPELLED, 1).saveAsHadoopFile(f"{folder}/plain-pairs", OLD + "TextOutputFormat")
    pairs.saveAsNewAPIHadoopFile(f"{folder}/plain-new", NEW_OUT + "TextOutputFormat")
    named = {"mapreduce.output.basename": "day"}
    pairs.saveAsNewAPIHadoopFile(f"{folder}/plain-named", NEW_OUT + "TextOutputFormat", conf=named)
    pairs.saveAsHadoopFile(f"{folder}/plain-named-in-vain", OLD + "TextOutputFormat", conf=named)
    pairs.saveAsSequenceFile(f"{folder}/sequence-plain")
    by_record = {COMPRESS: "true", COMPRESS + ".type": "RECORD"}
    pairs.saveAsNewAPIHadoopFile(f"{folder}/sequence-record", NEW_OUT + "SequenceFileOutputFormat", conf=by_record)
    for name, codec in CODECS.items():
        lines.saveAsTextFile(f"{folder}/text-{name}", codec)
        small_blocks = {"io.seqfile.compress.blocksize": "40000" if name == "Gzip" else "1000000"}
        pairs.saveAsHadoopFile(
            f"{folder}/sequence-{name}",
            OLD + "SequenceFileOutputFormat",
            conf=small_blocks,
            compressionCodecClass=codec,
        )
    for index, pair in enumerate([(None, VALUES), (2**40, 0.1), (True, b"\0\xff")]):
        sc.parallelize([pair], 1).saveAsSequenceFile(f"{folder}/sequence-of-{index}")
    pairs.saveAsPickleFile(f"{folder}/pickle-pairs")
    sc.parallelize([row(a=1), {1}, None, Local()], 1).saveAsPickleFile(f"{folder}/pickle-objects", 1)
    sc.parallelize([(1, 2)], 1).groupByKey().saveAsPickleFile(f"{folder}/groups")


def read_outputs(sc, folder):
    readers = {
        "text": lambda path: sc.textFile(path, 1),
        "sequence": lambda path: sc.sequenceFile(path, minSplits=3),
        "pickle": lambda path: sc.pickleFile(path, 3),
    }
    found = {"groups": [[(key, list(group)) for key, group in sc.pickleFile(f"{folder}/groups").collect()]]}
    for path in sorted(folder.iterdir()):
        if reader := readers.get(path.name.partition("-")[0]):
            found[path.name] = reader(str(path)).glom().collect()
    found["pickle-objects"] = [[repr(record) for part in found["pickle-objects"] for record in part]]
    return found


def write_number_classes(sc, folder):
    """PySpark has no way to ask for these, so Hadoop's own writer makes them."""
    hadoop = sc._jvm.org.apache.hadoop
    conf = sc._jsc.hadoopConfiguration()
    for name, number in NUMBER_CLASSES.items():
        key, value = hadoop.io.Text(name), getattr(hadoop.io, name + "Writable")()
        if name == "Short":  # Py4J cannot pass a short
            data = sc._jvm.java.io.ByteArrayInputStream(number.to_bytes(2, signed=True))
            value.readFields(sc._jvm.java.io.DataInputStream(data))
        else:
            value.set(number)
        path = hadoop.fs.Path(f"{folder}/{name}")
        writer = hadoop.io.SequenceFile.createWriter(
            path.getFileSystem(conf), conf, path, key.getClass(), value.getClass()
        )
        writer.append(key, value)
        writer.close()


if __name__ == "__main__":
    from pyspark import SparkConf, SparkContext
    from pyspark.sql import Row

    root = Path(sys.argv[1])
    with SparkContext("local[2]", "files", conf=SparkConf().setAll(QUIET)) as spark:
        write_outputs(spark, root / "spark", Row)
        write_number_classes(spark, root / "numbers")
        seen = {"inputs": read_inputs(spark, root / "inputs"), "outputs": read_outputs(spark, root / "emberline")}
    (root / "seen.pickle").write_bytes(pickle.dumps(seen))
