import importlib
import io
import os
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

from emberline import SparkFiles
from emberline.errors import InputError
from tests.cluster.harness import context, on_every_executor


@pytest.fixture(scope="module")
def sc():
    with context("local-cluster[2,1,256]") as started:
        yield started


def zipped(path, members):
    with zipfile.ZipFile(path, "w") as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return str(path)


def test_each_host_gets_its_own_copy_of_the_file_as_it_was(sc, tmp_path):
    data, source = os.urandom(2_500_000), tmp_path / "tool #1"
    source.write_bytes(data)
    source.chmod(0o755)
    sc.addFile(str(source))
    source.unlink()

    def look():
        path = Path(SparkFiles.get("tool #1"))
        return str(path), path.read_bytes() == data and os.access(path, os.X_OK)

    copies = dict([look(), *on_every_executor(sc, look)])
    assert list(copies.values()) == [True] * 3


def test_folders_and_archives(sc, tmp_path):
    (tmp_path / "tree/inner").mkdir(parents=True)
    (tmp_path / "tree/inner/a").write_text("from a folder")
    with pytest.raises(InputError, match="recursive=True"):
        sc.addFile(str(tmp_path / "tree"))
    sc.addFile((tmp_path / "tree").as_uri(), recursive=True)
    sc.addArchive(zipped(tmp_path / "pack.zip", {"b": "from an archive"}) + "#alias")
    read = on_every_executor(
        sc, lambda: [Path(SparkFiles.get(name)).read_text() for name in ("tree/inner/a", "alias/b")]
    )
    assert read == 2 * [["from a folder", "from an archive"]]


def test_python_files_are_importable_everywhere(sc, tmp_path):
    (tmp_path / "added_module.py").write_text("N = 1")
    sc.addPyFile(str(tmp_path / "added_module.py"))
    sc.addPyFile(zipped(tmp_path / "lib.zip", {"added_package/__init__.py": "N = 2"}))

    def use():
        modules = map(importlib.import_module, ("added_module", "added_package"))
        return [(module.N, module.__file__.startswith(SparkFiles.getRootDirectory())) for module in modules]

    assert [use(), *on_every_executor(sc, use)] == 3 * [[(1, True), (2, True)]]


def test_tasks_follow_the_drivers_path_and_folder(sc, tmp_path, monkeypatch):
    (tmp_path / "only_here.py").write_text("N = 3")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.chdir(tmp_path)
    assert on_every_executor(sc, lambda: (__import__("only_here").N, Path.cwd())) == 2 * [(3, tmp_path.resolve())]
    monkeypatch.undo()
    assert on_every_executor(sc, lambda: str(tmp_path) in sys.path) == [False, False]


def test_refusals(sc, tmp_path):
    for folder in "ab":
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "twin").write_text(folder)
    sc.addFile(str(tmp_path / "a/twin"))
    sc.addFile(str(tmp_path / "a/twin"))
    for add, path, complaint in [
        (sc.addFile, "b/twin", "that name is taken"),
        (sc.addFile, "missing", "does not exist"),
        (sc.addFile, "b/twin#../up", "no folder in it"),
        (sc.addArchive, "b/twin#plain", "not a zip or tar"),
    ]:
        with pytest.raises(InputError, match=complaint):
            add(f"{tmp_path}/{path}")
    assert on_every_executor(sc, lambda: Path(SparkFiles.get("twin")).read_text()) == ["a", "a"]


@pytest.mark.parametrize("trick", ["zip", "tar", "link"])
def test_an_archive_cannot_reach_outside_its_folder(sc, tmp_path, trick):
    path = tmp_path / f"{trick}-archive"
    if trick == "zip":
        zipped(path, {"../escaped": ""})
    else:
        member = tarfile.TarInfo("../escaped" if trick == "tar" else "escaped")
        if trick == "link":
            member.type, member.linkname = tarfile.SYMTYPE, str(tmp_path)
        with tarfile.open(path, "w") as archive:
            archive.addfile(member, io.BytesIO())
    with pytest.raises(InputError, match="cannot be unpacked"):
        sc.addArchive(str(path))
    assert not list(Path(sc._driver.scratch_dir).rglob("escaped"))
