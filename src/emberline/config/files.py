"""Settings of how users' files are found, split and written. Hadoop's own keys go under `spark.hadoop.`."""

from __future__ import annotations

from collections.abc import Mapping

from emberline.config.parsers import boolean, choice, integer, size
from emberline.config.setting import Setting, Settings

HADOOP = "spark.hadoop."
_SPARKS_OWN = ("spark.files.", "spark.hadoopRDD.", "spark.checkpoint.")
_INPUT = HADOOP + "mapreduce.input.fileinputformat."
_OUTPUT = HADOOP + "mapreduce.output.fileoutputformat."


def _basename(text: str) -> str:
    if not text or "/" in text or "\0" in text:
        raise ValueError("use the start of a file's name, with no folder in it")
    return text


LOCAL_BLOCK_SIZE = Setting(
    HADOOP + "fs.local.block.size", size(minimum=1), 32 << 20, "Largest split of a local file.", shown="32m"
)
REMOTE_BLOCK_SIZE = Setting(
    HADOOP + "fs.s3a.block.size",
    size(minimum=1),
    32 << 20,
    "Largest split on S3, and wherever no other size is set.",
    shown="32m",
)
SPLIT_MIN_SIZE = Setting(_INPUT + "split.minsize", size(), 1, "Smallest split of a file.")
SPLIT_MAX_SIZE: Setting[int | None] = Setting(
    _INPUT + "split.maxsize", size(minimum=1), None, "Largest split in `newAPIHadoopFile` and `newAPIHadoopRDD`."
)
RECURSIVE = Setting(_INPUT + "input.dir.recursive", boolean, False, "Read the folders inside an input folder, too.")
IGNORE_SUBFOLDERS = Setting(
    _INPUT + "input.dir.nonrecursive.ignore.subdirs", boolean, False, "Pass over the folders inside an input folder."
)
RECORD_DELIMITER = Setting(
    HADOOP + "textinputformat.record.delimiter", str, "", "What ends a record of text.", shown="LF, CRLF or CR"
)
MAX_LINE_LENGTH: Setting[int | None] = Setting(
    HADOOP + "mapreduce.input.linerecordreader.line.maxlength",
    integer(1),
    None,
    "Lines of this many bytes or more, with their ending, are passed over.",
    shown="no limit",
)
KEY_VALUE_SEPARATOR = Setting(
    HADOOP + "mapreduce.input.keyvaluelinerecordreader.key.value.separator",
    str,
    "\t",
    "The character that ends the key in `KeyValueTextInputFormat`.",
    shown="a tab",
)
IGNORE_EMPTY_SPLITS = Setting("spark.hadoopRDD.ignoreEmptySplits", boolean, True, "Give an empty file no partition.")
IGNORE_MISSING = Setting(
    "spark.files.ignoreMissingFiles", boolean, False, "Treat an input that is not there as empty, with a warning."
)
IGNORE_CORRUPT = Setting(
    "spark.files.ignoreCorruptFiles",
    boolean,
    False,
    "Keep what a damaged input gave before the damage, with a warning.",
)
MAX_PARTITION_BYTES = Setting(
    "spark.files.maxPartitionBytes",
    size(minimum=1),
    128 << 20,
    "Size at which `binaryFiles` ends a partition.",
    shown="128m",
)
OPEN_COST = Setting(
    "spark.files.openCostInBytes",
    size(),
    4 << 20,
    "What `binaryFiles` adds to each file's size when it groups them.",
    shown="4m",
)

VALIDATE_OUTPUT = Setting(
    HADOOP + "validateOutputSpecs",
    boolean,
    True,
    "Refuse to save to an existing folder. If off, parts are overwritten.",
)
MARK_SUCCESS = Setting(
    HADOOP + "mapreduce.fileoutputcommitter.marksuccessfuljobs", boolean, True, "Write `_SUCCESS` with each output."
)
OUTPUT_BASENAME = Setting(
    HADOOP + "mapreduce.output.basename", _basename, "part", "How the files of a `NewAPI` save start their names."
)
COMPRESS_OUTPUT = Setting(_OUTPUT + "compress", boolean, False, "Compress outputs that name no codec of their own.")
OUTPUT_CODEC = Setting(
    _OUTPUT + "compress.codec", str, "org.apache.hadoop.io.compress.DefaultCodec", "The codec of such outputs."
)
OUTPUT_COMPRESSION_TYPE = Setting(
    _OUTPUT + "compress.type",
    choice("NONE", "RECORD", "BLOCK"),
    "RECORD",
    "What such a SequenceFile compresses at once.",
)
OUTPUT_SEPARATOR = Setting(
    HADOOP + "mapreduce.output.textoutputformat.separator",
    str,
    "\t",
    "What `TextOutputFormat` puts between key and value.",
    shown="a tab",
)
SEQUENCE_BLOCK_SIZE = Setting(
    HADOOP + "io.seqfile.compress.blocksize", integer(1), 1_000_000, "Bytes in a SequenceFile's block, uncompressed."
)
COMPRESS_CHECKPOINTS = Setting("spark.checkpoint.compress", boolean, True, "Compress reliable checkpoints.")

_OLD_HADOOP_NAMES = {
    "fs.default.name": "fs.defaultFS",
    "dfs.block.size": "dfs.blocksize",
    "mapred.linerecordreader.maxlength": "mapreduce.input.linerecordreader.line.maxlength",
    "mapred.input.dir": "mapreduce.input.fileinputformat.inputdir",
    "mapred.input.dir.recursive": "mapreduce.input.fileinputformat.input.dir.recursive",
    "mapred.min.split.size": "mapreduce.input.fileinputformat.split.minsize",
    "mapred.max.split.size": "mapreduce.input.fileinputformat.split.maxsize",
    "mapred.output.dir": "mapreduce.output.fileoutputformat.outputdir",
    "mapred.output.compress": "mapreduce.output.fileoutputformat.compress",
    "mapred.output.compression.codec": "mapreduce.output.fileoutputformat.compress.codec",
    "mapred.output.compression.type": "mapreduce.output.fileoutputformat.compress.type",
    "mapred.output.key.class": "mapreduce.job.output.key.class",
    "mapred.output.value.class": "mapreduce.job.output.value.class",
    "mapred.textoutputformat.separator": "mapreduce.output.textoutputformat.separator",
    "mapreduce.outputformat.class": "mapreduce.job.outputformat.class",
    "key.value.separator.in.input.line": "mapreduce.input.keyvaluelinerecordreader.key.value.separator",
}


def current_name(hadoop_key: str) -> str:
    return _OLD_HADOOP_NAMES.get(hadoop_key, hadoop_key)


def file_settings(settings: Settings, conf: Mapping[str, object] | None = None) -> Settings:
    """The settings that bear on files, with one call's Hadoop `conf` laid over them and Hadoop's old names updated."""
    values = {key: value for key, value in settings.raw.items() if key.startswith(_SPARKS_OWN)}
    shared = {key.removeprefix(HADOOP): value for key, value in settings.raw.items() if key.startswith(HADOOP)}
    for key, value in (*shared.items(), *(conf or {}).items()):
        values[HADOOP + current_name(key)] = str(value)
    return Settings(values)
