import gzip
import io
import json
import random
import shutil
import tarfile
import zipfile

import fsspec
import pytest
import zstandard

from emberline.events import codecs
from emberline.insight import LogError, load
from emberline.insight.logs import reader
from tests.ui.scripts import SAMPLE_LOGS, SAMPLES

PLAIN = SAMPLES / "app-20261225085223-0000"
ROLLING = SAMPLES / "eventlog_v2_app-20261225090815-0000"
TEXT = PLAIN.read_bytes()
LINES = TEXT.splitlines(keepends=True)
TRUTH = json.loads((SAMPLES / "truth.json").read_text())


@pytest.fixture
def read(tmp_path):
    def read_bytes(data):
        (tmp_path / "log").write_bytes(data)
        return load(tmp_path / "log")

    return read_bytes


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def tarred(data):
    buffer, member = io.BytesIO(), tarfile.TarInfo("app-1")
    member.size = len(data)
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        archive.addfile(member, io.BytesIO(data))
    return buffer.getvalue()


def encoded(codec):
    buffer = io.BytesIO()
    writer = codecs.Writer(buffer, codec)
    for line in LINES:
        writer.write(line)
    return buffer.getvalue()


def rewritten(change):
    return b"".join(json.dumps(change(json.loads(line))).encode() + b"\n" for line in LINES)


@pytest.mark.parametrize("path", SAMPLE_LOGS, ids=lambda path: path.name)
def test_each_sample_has_the_tasks_and_blocks_that_were_counted_in_it(path):
    app, measured = load(path), TRUTH[path.name]["measured"]
    for key, stage in measured["stages"].items():
        ended = [task for task in app.stages[tuple(map(int, key.split(".")))].tasks if task.finished]
        assert len(ended) == sum(stage["task_ends"].values())
        assert sum(task.succeeded for task in ended) == stage["task_ends"].get("Success", 0)
        assert max(task.metrics.result_bytes for task in ended) == stage["max_result_size"]
    causes = [event.cause for _, _, block in app.rdd_blocks() for event in block.history]
    assert causes.count("stored") == measured["rdd_blocks"]["stores"]
    assert causes.count("evicted") == measured["rdd_blocks"]["drops"]
    assert bool(app.notes) == app.cut_short == path.name.endswith(".inprogress")


FORMS = {
    "gzip": lambda: gzip.compress(TEXT),
    "zip": lambda: zipped({"logs/app-1": TEXT, "__MACOSX/logs/._app-1": b"junk", "logs/.app-1.crc": b"junk"}),
    "gzipped zstd": lambda: gzip.compress(zstandard.compress(TEXT)),
    "zipped lz4": lambda: zipped({"app-1.lz4": encoded("lz4")}),
    "snappy": lambda: encoded("snappy"),
    "lzf": lambda: encoded("lzf"),
    "crlf": lambda: TEXT.replace(b"\n", b"\r\n"),
    "blank lines": lambda: b"\n" + TEXT.replace(b"\n", b"\n\n"),
    "no last line end": lambda: TEXT.rstrip(),
    "byte order mark": lambda: b"\xef\xbb\xbf" + TEXT,
    "utf-16": lambda: TEXT.decode().encode("utf-16"),
    "spaces and sorted keys": lambda: rewritten(lambda event: dict(sorted(event.items()))),
    "unknown events": lambda: b'{"Event":"vendor.Metadata","x":1}\n' + TEXT + b'{"Event":"SparkListenerNew"}\n',
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_log_reads_the_same_whatever_its_name(read, form):
    assert read(FORMS[form]()) == load(PLAIN)


def test_a_rolling_log_reads_the_same_zipped_or_on_another_file_system(read):
    files = {f"{ROLLING.name}/{file.name}": file.read_bytes() for file in ROLLING.iterdir()}
    fsspec.filesystem("memory").pipe({f"/reader-test/{name}": data for name, data in files.items()})
    assert read(zipped(files)) == load(f"memory://reader-test/{ROLLING.name}") == load(ROLLING)


def test_rolling_files_are_read_in_numeric_order(tmp_path):
    for number, line in enumerate(LINES, 1):
        (tmp_path / f"events_{number}_app-1").write_bytes(line)
    assert load(tmp_path) == load(PLAIN)


def test_a_compacted_file_replaces_those_before_it(tmp_path):
    (tmp_path / "events_1_app-1").write_bytes(b"stale")
    (tmp_path / "events_2_app-1").write_bytes(b"stale")
    (tmp_path / "events_2_app-1.compact").write_bytes(b"".join(LINES[:9]))
    (tmp_path / "events_3_app-1").write_bytes(b"".join(LINES[9:]))
    app = load(tmp_path)
    assert app.tasks == load(PLAIN).tasks
    assert ["compacted" in note for note in app.notes] == [True]


def test_missing_files_of_a_rolling_log_are_noted(tmp_path):
    folder = shutil.copytree(ROLLING, tmp_path / ROLLING.name)
    next(folder.glob("events_1_*")).unlink()
    notes = " ".join(load(folder).notes)
    assert "lacks 1 of its 4 files" in notes
    assert "lacks the application's start" in notes


@pytest.mark.parametrize("pack", [lambda: TEXT, FORMS["gzip"], *(lambda c=c: encoded(c) for c in codecs.CODECS)])
def test_a_log_cut_anywhere_gives_the_events_before_the_cut(read, pack):
    data, whole = pack(), load(PLAIN)
    for cut in random.Random(1).sample(range(len(data) // 2, len(data) - 200), 6):
        app = read(data[:cut])
        assert list(app.tasks) == list(whole.tasks)[: len(app.tasks)] != []
        assert "in progress" in app.notes[-1]
    assert "cut short" in read(data[:-10]).notes[0]


def test_a_damaged_line_is_passed_over_and_named(read):
    app = read(b"".join([*LINES[:20], b'{"Event":"SparkListenerJobStart","Job ID":"x"}\n\0\0\0\n', *LINES[20:]]))
    assert app.tasks == load(PLAIN).tasks
    assert "2 damaged lines were passed over" in app.notes[0]
    assert "line 21" in app.notes[0]


def test_damage_inside_a_compressed_log_keeps_what_came_before(read):
    data = bytearray(encoded("lz4"))
    data[len(data) // 2] ^= 0xFF
    app = read(bytes(data))
    assert app.cut_short
    assert app.jobs[0].status == "SUCCEEDED"


@pytest.mark.parametrize("name", [b"caf\xe9", b"caf\\ud800"])
def test_text_that_is_not_unicode_loses_only_the_bad_character(read, name):
    app = read(TEXT.replace(b"price-ratio", name))
    assert app.name in ("caf\ufffd", "caf?")
    assert app.notes == []


def test_fields_that_spark_2_lacks_or_leaves_null_have_defaults(read):
    def as_spark_2(value):
        if isinstance(value, list):
            return [as_spark_2(item) for item in value]
        if not isinstance(value, dict):
            return value
        newer = ("Partition ID", "Use Off Heap", "Hadoop Properties", "Executor CPU Time", "Killed", "Map Index")
        nulls = ("Description", "Details")
        return {key: None if key in nulls else as_spark_2(item) for key, item in value.items() if key not in newer}

    app = read(rewritten(as_spark_2))
    assert app.notes == []
    assert [(task.partition, task.status) for task in app.tasks.values()] == [
        (task.partition, task.status) for task in load(PLAIN).tasks.values()
    ]


REFUSED = {
    "is empty": lambda: b"",
    "it starts with 'INFO": lambda: b"INFO SparkContext: Running Spark\n",
    "one whole JSON object on each line": lambda: json.dumps(json.loads(LINES[0]), indent=1).encode(),
    "line 1 is not an event": lambda: b'{"id": 1}\n',
    "none of Spark's events": lambda: b'{"Event":"click"}\n',
    "carriage returns": lambda: TEXT.replace(b"\n", b"\r"),
    "tar archive": lambda: tarred(TEXT),
    "no whole event": lambda: gzip.compress(TEXT)[:15],
    "damaged or cut short": lambda: zipped({"app-1": TEXT})[:-30],
    "holds 2 files": lambda: zipped({"app-1": TEXT, "app-2": TEXT}),
    "times over": lambda: gzip.compress(gzip.compress(gzip.compress(gzip.compress(TEXT)))),
    "lines are not events": lambda: LINES[0] + b"\n" * 20_000,
    "most of its lines": lambda: LINES[0] + b'{"Event":"SparkListenerJobEnd"}\n' * 5,
}


@pytest.mark.parametrize("cause", REFUSED)
def test_what_is_not_a_log_is_refused_with_the_cause(read, cause):
    with pytest.raises(LogError, match=cause):
        read(REFUSED[cause]())


def test_wrong_paths_are_refused_with_the_cause(tmp_path):
    for path, cause in {
        tmp_path / "nothing": "does not exist",
        tmp_path: "holds no event log",
        SAMPLES: "emberline history",
        "nowhere://user:hunter2@host/log": r"nowhere://user:\*.* cannot be opened",
    }.items():
        with pytest.raises(LogError, match=cause):
            load(path)


def test_a_small_file_that_unpacks_hugely_is_refused_unless_the_limit_is_lifted(read, monkeypatch):
    monkeypatch.setattr(reader, "RATIO_FLOOR_BYTES", 2**20)
    data = zstandard.compress(LINES[0] + (b'{"Event":"Padding","x":"' + b"a" * 2**16 + b'"}\n') * 100)
    with pytest.raises(LogError, match=f"unpacks to more than 1 MiB.*{reader.LIMIT_VARIABLE}"):
        read(data)
    monkeypatch.setenv(reader.LIMIT_VARIABLE, "1g")
    assert read(data).spark_version == "4.3.0"


def test_an_overlong_line_is_refused_unless_its_event_is_of_no_use(read, monkeypatch):
    monkeypatch.setattr(reader, "MAX_LINE_BYTES", 2**19)
    padding = b'","plan":"' + b"a" * 2**21 + b'"}\n'
    assert read(LINES[0] + b'{"Event":"sql.Start' + padding + b"".join(LINES[1:])) == load(PLAIN)
    with pytest.raises(LogError, match="has a line of over"):
        read(LINES[0] + b'{"Event":"SparkListenerJobStart' + padding)


@pytest.mark.parametrize("path", [PLAIN, ROLLING])
def test_an_outline_has_the_start_and_the_end_but_no_tasks(path):
    outline, whole = reader.load_outline(path), load(path)
    assert (outline.id, outline.started, outline.ended, outline.tasks) == (whole.id, whole.started, whole.ended, {})
