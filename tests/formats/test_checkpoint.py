import os
from pathlib import Path

import pytest

from emberline.config.setting import Settings
from emberline.errors import DamagedDataError
from emberline.filesystems import absolute
from emberline.formats.checkpoint import make_folder, read_part, remove_folder, write_part

DEFAULTS = Settings()
PLAIN = Settings({"spark.checkpoint.compress": "false"})
FRAMES = [b"first", b"", bytes(range(32)) * 2]


@pytest.mark.parametrize("settings", [DEFAULTS, PLAIN])
@pytest.mark.parametrize("frames", [FRAMES, []])
@pytest.mark.parametrize("place", ["relative/a", "memory://checkpoints/a"])
def test_round_trip(tmp_path, monkeypatch, place, frames, settings):
    monkeypatch.chdir(tmp_path)
    folder = make_folder(absolute(place), settings)
    monkeypatch.chdir("/")
    write_part(folder, 3, frames, 7, settings)
    assert list(read_part(folder, 3, settings)) == frames
    remove_folder(folder, settings)
    with pytest.raises(DamagedDataError, match="part-00003 is missing"):
        list(read_part(folder, 3, settings))


@pytest.mark.parametrize("index", [0, 1], ids=["compressed", "plain"])
def test_stored_version_1_is_still_read(index):
    folder = Path(__file__).parent / "samples" / "checkpoint-v1"
    assert list(read_part(str(folder), index, DEFAULTS)) == FRAMES


@pytest.mark.parametrize("settings", [DEFAULTS, PLAIN])
def test_every_cut_and_every_altered_byte_is_named_and_gives_no_wrong_frame(tmp_path, settings):
    write_part(str(tmp_path), 0, FRAMES, 0, settings)
    part = tmp_path / "part-00000"
    good = part.read_bytes()
    cut = [good[:at] for at in range(len(good))]
    altered = [good[:at] + bytes([good[at] ^ 1]) + good[at + 1 :] for at in range(len(good))]
    for damaged in [*cut, *altered, good + b"x"]:
        part.write_bytes(damaged)
        seen = []
        with pytest.raises(DamagedDataError, match="part-00000"):
            seen.extend(read_part(str(tmp_path), 0, settings))
        assert seen == FRAMES[: len(seen)]


def test_unknown_version_is_refused_by_name(tmp_path):
    (tmp_path / "part-00000").write_bytes(b"EMBRCKPT\x00\x09" + bytes(40))
    with pytest.raises(DamagedDataError, match="format version 9"):
        list(read_part(str(tmp_path), 0, DEFAULTS))


def test_part_under_another_name_is_refused(tmp_path):
    write_part(str(tmp_path), 1, FRAMES, 0, DEFAULTS)
    (tmp_path / "part-00001").rename(tmp_path / "part-00000")
    with pytest.raises(DamagedDataError, match="holds partition 1"):
        list(read_part(str(tmp_path), 0, DEFAULTS))


def test_failed_attempt_keeps_the_earlier_part_and_its_own_error(tmp_path):
    def failing():
        yield b"other"
        raise FileNotFoundError("the user's own")

    write_part(str(tmp_path), 0, FRAMES, 0, DEFAULTS)
    with pytest.raises(FileNotFoundError, match="the user's own"):
        write_part(str(tmp_path), 0, failing(), 1, DEFAULTS)
    assert os.listdir(tmp_path) == ["part-00000"]
    assert list(read_part(str(tmp_path), 0, DEFAULTS)) == FRAMES
