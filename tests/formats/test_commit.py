import errno
import os

import fsspec
import pytest

from emberline.config.files import VALIDATE_OUTPUT
from emberline.config.setting import Settings
from emberline.errors import OutputExistsError
from emberline.filesystems.generic import FsspecFileSystem
from emberline.filesystems.local import LocalFileSystem
from emberline.formats.commit import Output
from emberline.formats.output import OutputError


@pytest.fixture(params=["local", "memory"])
def root(request, tmp_path):
    return str(tmp_path) if request.param == "local" else f"memory://{tmp_path.name}"


def contents(root):
    fs, path = fsspec.url_to_fs(root)
    return {name.removeprefix(path + "/"): fs.cat_file(name) for name in fs.find(path)}


def allow():
    pass


def deny():
    raise PermissionError("denied")


def save(path, *parts, settings=None):
    output = Output(path, Settings(settings))
    with output.staged():
        for index, part in enumerate(parts):
            output.write_attempt(str(index), [part], allow)
        output.publish({f"part-{index}": str(index) for index in range(len(parts))})


def test_only_the_accepted_attempt_is_published(root):
    output = Output(root + "/new/out[1]", Settings())
    with output.staged():
        output.write_attempt("lost", [b"first"], allow)
        assert output.write_attempt("accepted", [b"sec", b"ond"], allow) == 6
        with pytest.raises(PermissionError, match="denied"):
            output.write_attempt("late", [b"third"], deny)
        assert not any("/part" in name for name in contents(root))
        output.publish({"part-0": "accepted"})
    assert contents(root) == {"new/out[1]/part-0": b"second", "new/out[1]/_SUCCESS": b""}


def test_an_existing_output_is_refused_and_kept(root):
    save(root + "/out", b"old")
    for path in ("/out", "/out/part-0"):
        with pytest.raises(OutputExistsError, match=f"{path} already exists"):
            save(root + path, b"new")
    assert contents(root) == {"out/part-0": b"old", "out/_SUCCESS": b""}


def test_of_two_saves_at_once_the_first_to_finish_wins(root):
    slower = Output(root + "/out", Settings())
    with slower.staged():
        slower.write_attempt("0", [b"slower"], allow)
        save(root + "/out", b"faster")
        with pytest.raises(OutputExistsError):
            slower.publish({"part-0": "0"})
    assert contents(root) == {"out/part-0": b"faster", "out/_SUCCESS": b""}


def test_a_killed_driver_does_not_block_the_rerun(root):
    killed = Output(root + "/out", Settings())
    never_left = killed.staged()
    never_left.__enter__()
    killed.write_attempt("0", [b"half"], allow)
    save(root + "/out", b"whole")
    assert contents(root)["out/part-0"] == b"whole"


def test_a_failure_while_publishing_leaves_nothing(root, tmp_path, monkeypatch):
    kind = FsspecFileSystem if "://" in root else LocalFileSystem
    move = kind.move

    def failing(self, source, target):
        if target.endswith("part-1"):
            raise OSError(errno.EIO, "Input/output error")
        move(self, source, target)

    monkeypatch.setattr(kind, "move", failing)
    with pytest.raises(OutputError, match="new/out: Input/output error"):
        save(root + "/new/out", b"a", b"b")
    assert contents(root) == {}
    assert os.listdir(tmp_path) == []


def test_a_full_disk_is_named_and_leaves_nothing(tmp_path, monkeypatch):
    class Full:
        def write(self, data):
            raise OSError(errno.ENOSPC, "No space left on device")

        def close(self):
            pass

    monkeypatch.setattr(LocalFileSystem, "create", lambda self, path: Full())
    with pytest.raises(OutputError, match="/out: the disk is full"):
        save(tmp_path / "out", b"a")
    assert os.listdir(tmp_path) == []


def test_a_task_that_cannot_see_the_drivers_folder_says_so(tmp_path):
    with pytest.raises(OutputError, match="shared file system"):
        Output(tmp_path / "out", Settings()).write_attempt("0", [b"a"], allow)
    assert os.listdir(tmp_path) == []


def test_an_output_below_a_file_is_refused_before_the_job(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(OutputError, match="file/out: Not a directory"):
        Output(tmp_path / "file" / "out", Settings()).staged().__enter__()


def test_overwriting_replaces_parts_and_drops_their_stale_checksums(tmp_path):
    save(tmp_path / "out", b"old", b"older")
    (tmp_path / "out" / ".part-0.crc").touch()
    save(tmp_path / "out", b"new", settings={VALIDATE_OUTPUT.key: "false"})
    assert contents(str(tmp_path)) == {"out/part-0": b"new", "out/part-1": b"older", "out/_SUCCESS": b""}
