import json
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from emberline.errors import SettingError
from emberline.events import types
from emberline.events.codecs import Writer
from emberline.events.redaction import HIDDEN, redact_urls
from emberline.insight import load
from tests.events.story import APP_ID, FAILURES, MOVED, T0, start, story, write

PLAIN = {"compress": "false", "rolling_enabled": "false"}


def lines_of(path):
    return [json.loads(line) for line in Path(path).read_bytes().splitlines()]


def check_story(app):
    assert (app.id, app.name, app.is_emberline, app.notes) == (APP_ID, "story ✓", True, [])
    assert app.jobs[0].status == "SUCCEEDED"
    assert [type(app.tasks[2 + n].reason) for n in range(len(FAILURES))] == [type(reason) for reason in FAILURES]
    assert app.tasks[9].placement == MOVED
    assert app.tasks[9].launched == pytest.approx(T0 + 11.000125, abs=1e-6)
    assert app.tasks[9].getting_result_s == pytest.approx(0.25)
    assert [(read.block, read.source) for read in app.tasks[1].metrics.block_reads] == [("rdd_1_1", "computed")]
    history = [(event.cause, event.evicted_by) for event in app.blocks["rdd_1_0"].history]
    assert history == [("stored", None), ("evicted", "execution"), ("did-not-fit", None)]
    assert (app.executors["0"].rack, app.executors["0"].memory_bytes) == ("rack-1", 100)
    assert app.executors["1"].lost_map_outputs == 3
    assert [mismatch.preferred for mismatch in app.host_mismatches] == ["alpha.example"]
    assert [step.step for step in app.trace] == ["submit"]


def test_a_stored_log_of_format_1_is_still_read():
    check_story(load(Path(__file__).parent / "data" / "format-1"))


@pytest.mark.parametrize("rolling", [True, False])
@pytest.mark.parametrize("codec", ["zstd", "lz4", "snappy", "lzf", "none", "org.apache.spark.io.LZ4CompressionCodec"])
def test_every_form_has_sparks_names_and_reads_back(tmp_path, codec, rolling):
    check_story(load(write(tmp_path, story(), compression_codec=codec, rolling_enabled=str(rolling))))
    name = APP_ID + {"none": "", "org.apache.spark.io.LZ4CompressionCodec": ".lz4"}.get(codec, f".{codec}")
    files = sorted(str(path.relative_to(tmp_path)) for path in tmp_path.rglob("*") if path.is_file())
    folder = f"eventlog_v2_{APP_ID}"
    assert files == ([f"{folder}/appstatus_{APP_ID}", f"{folder}/events_1_{name}"] if rolling else [name])


def test_lines_are_compact_with_the_event_first(tmp_path):
    lines = Path(write(tmp_path, story(), **PLAIN)).read_bytes().splitlines()
    assert all(line.startswith(b'{"Event":"') for line in lines)
    assert json.loads(lines[0])["Emberline"]["format"] == 1


def test_an_evicted_block_keeps_its_old_size_as_in_spark(tmp_path):
    updates = [
        line["Block Updated Info"]
        for line in lines_of(write(tmp_path, story(), **PLAIN))
        if "Block Updated Info" in line
    ]
    assert [(u["Storage Level"]["Use Memory"], u["Memory Size"]) for u in updates] == [
        (True, 100),
        (True, 100),
        (False, 100),
    ]


def test_block_updates_can_be_left_out(tmp_path):
    assert not load(write(tmp_path, story(), logBlockUpdates_enabled="false")).blocks


def test_rolling_splits_between_lines(tmp_path):
    path = Path(write(tmp_path, story(), compress="false", rolling_maxFileSize="2k"))
    files = list(path.glob("events_*"))
    assert len(files) > 5
    assert all(lines_of(file) for file in files)
    check_story(load(path))


def test_any_fsspec_path():
    check_story(load(write("memory://event-log-test/logs", story(), overwrite="true")))


def test_a_finished_job_can_be_read_while_the_application_runs(tmp_path, monkeypatch):
    flushes, flush = threading.Semaphore(0), Writer.flush
    monkeypatch.setattr(Writer, "flush", lambda self: (flush(self), flushes.release()))
    monkeypatch.setattr("emberline.events.log_writer._IDLE_FLUSH_S", 600)
    bus, writer = start(tmp_path, rolling_enabled="false")
    for event in list(story())[:-1]:
        bus.publish(event)
    assert all(flushes.acquire(timeout=60) for _ in ("application start", "job end"))
    app = load(f"{writer.path}.inprogress")
    writer.close()
    assert (app.jobs[0].status, app.ended) == ("SUCCEEDED", None)


def test_a_stalled_disk_neither_blocks_publishers_nor_loses_events(tmp_path, monkeypatch):
    disk_is_back, write_through = threading.Event(), Writer.write
    monkeypatch.setattr(Writer, "write", lambda self, data: (disk_is_back.wait(60), write_through(self, data)))
    bus, writer = start(tmp_path, **PLAIN)
    for rdd_id in range(20_000):
        bus.publish(types.RddUnpersisted(T0, rdd_id))
    disk_is_back.set()
    writer.close()
    assert [line["RDD ID"] for line in lines_of(writer.path)] == list(range(20_000))


def test_a_failing_disk_is_reported_and_leaves_the_log_marked_in_progress(tmp_path, monkeypatch, caplog):
    def fail(self, data):
        raise OSError("No space left on device")

    monkeypatch.setattr(Writer, "write", fail)
    write(tmp_path, story(), **PLAIN)
    assert "No space left on device" in caplog.text
    assert [path.name for path in tmp_path.iterdir()] == [f"{APP_ID}.inprogress"]


def test_an_earlier_log_is_replaced_only_when_asked(tmp_path):
    path = write(tmp_path, story())
    with pytest.raises(SettingError, match=r"spark\.eventLog\.overwrite"):
        start(tmp_path)
    check_story(load(path))
    assert not load(write(tmp_path, list(story())[:1], overwrite="true")).jobs


@pytest.mark.parametrize(
    ("folder", "options", "complaint"),
    [("file/logs", {}, "spark.eventLog.dir"), ("logs", {"compression_codec": "gzip"}, "use one of zstd")],
)
def test_bad_settings_are_refused_at_the_start(tmp_path, folder, options, complaint):
    (tmp_path / "file").touch()
    with pytest.raises(SettingError, match=complaint):
        start(tmp_path / folder, **options)


def test_text_that_is_not_unicode_does_not_end_the_log(tmp_path):
    assert load(write(tmp_path, story({"spark.files": "caf\udce9"}))).properties["spark.files"] == "caf?"


def test_secrets_reach_no_line(tmp_path):
    properties = {
        "spark.my.Password": "hunter2",
        "spark.options": "-Dtoken=hunter2",
        "spark.db": "pg://me:hunter2@db/x",
    }
    environment = [next(story(properties))]
    rest = list(story({key: properties[key] for key in ("spark.my.Password", "spark.db")}))[1:]
    text = Path(write(tmp_path, environment + rest, **PLAIN)).read_text()
    assert "hunter2" not in text
    assert f"pg://me:{HIDDEN}@db/x" in text


def test_the_redaction_pattern_can_be_set(tmp_path):
    path = write(tmp_path, [next(story({"spark.redaction.regex": "^spark.pin$", "spark.pin": "8642x"}))], **PLAIN)
    assert "8642x" not in Path(path).read_text()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("s3a://id:a/b+c@bucket/key", "s3a://id:#@bucket/key"),
        ("ftp://me:p@ss@host", "ftp://me:#@host"),
        ("read https://h/p?a=1&X-Amz-Signature=abc&b=2 failed", "read https://h/p?a=1&X-Amz-Signature=#&b=2 failed"),
        ("jdbc:x://h:5432/db;password=abc", "jdbc:x://h:5432/db;password=#"),
        ("hdfs://host:8020/user/a@b", "hdfs://host:8020/user/a@b"),
        ("spark://Worker@host:7077", "spark://Worker@host:7077"),
    ],
)
def test_secrets_in_urls(text, expected):
    assert redact_urls(text) == expected.replace("#", HIDDEN)


def test_with_logging_off_nothing_heavy_is_imported():
    program = (
        "import sys; from emberline.config.setting import Settings; from emberline.events.log import start_event_log;"
        "print(start_event_log(Settings(), None, 'app'), {'fsspec', 'zstandard', 'cramjam'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "None set()\n"
