import subprocess
import sys

import fsspec
import pytest

from emberline.config.files import RECURSIVE, file_settings
from emberline.config.setting import Settings
from emberline.errors import InputError, UnsupportedError
from emberline.filesystems import Entry, absolute, path_text
from emberline.formats.paths import list_inputs
from emberline.formats.splits import cut_files, gather_binary_files, gather_text_files
from tests.formats.reading import write_tree

NAMES = ["in/a.txt", "in/b.txt", "in/c.csv", "in/_d.txt", "in/.e.txt", "nest/top", "nest/sub/low", "nest/_logs/x"]
ODD = ["odd/x,y", "odd/v[1]", "odd/{z}", "odd/10:30 %20", "odd[2]/a.txt"]


@pytest.fixture(params=["local", "memory"])
def root(request, tmp_path):
    if request.param == "local":
        write_tree(tmp_path, NAMES + ODD)
        return str(tmp_path)
    for name in NAMES + ODD:
        fsspec.filesystem("memory").pipe_file(f"/{tmp_path.name}/{name}", b"x")
    return f"memory://{tmp_path.name}"


def names(root, *specs, settings=None):
    entries = list_inputs(",".join(f"{root}/{spec}" for spec in specs), "/", Settings(settings))
    return [entry.path.removeprefix(root + "/") for entry in entries]


@pytest.mark.parametrize(
    ("specs", "expected"),
    [
        (["in"], NAMES[:3]),
        (["in/"], NAMES[:3]),
        (["in/*.txt"], NAMES[:2]),
        (["in/{b,a,a,nothing}.txt"], NAMES[:2]),
        (["{in/{a,c}.*,nest/t?p}"], ["in/a.txt", "in/c.csv", "nest/top"]),
        (["in/[!a-b]*"], ["in/c.csv"]),
        (["in/[^bc].txt"], ["in/a.txt"]),
        (["in/b.txt", "in/{a,b}.txt"], ["in/b.txt", "in/a.txt", "in/b.txt"]),
        (["nest/*"], ["nest/sub/low", "nest/top"]),
        (["*/*/x"], ["nest/_logs/x"]),
        (["odd/v\\[?\\]"], ["odd/v[1]"]),
        (["odd[2]/*.txt"], ["odd[2]/a.txt"]),
        (["in/a.txt"] * 200, ["in/a.txt"] * 200),
        *[([name], [name]) for name in ODD],
    ],
)
def test_what_a_path_names(root, specs, expected):
    assert names(root, *specs) == expected


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("in/nothing", "Input path does not exist: .*/in/nothing$"),
        ("nowhere/*", r"nowhere/\* matches 0 files"),
        ("in/_d.txt", "_d.txt is hidden"),
        ("nest", "Not a file: .*/nest/sub .*recursive=true"),
        ("in/[z-a]", "Illegal file pattern"),
    ],
)
def test_bad_paths(root, spec, message):
    with pytest.raises(InputError, match=message):
        names(root, spec)


def test_settings_that_relax_listing(root):
    assert names(root, "nest", settings={RECURSIVE.key: "true"}) == ["nest/sub/low", "nest/top"]
    assert names(root, "nothing", "in/a.txt", settings={"spark.files.ignoreMissingFiles": "true"}) == ["in/a.txt"]


def test_relative_paths_start_from_the_folder_given(tmp_path):
    write_tree(tmp_path, ["a,b/x", "a,b/y"])
    assert [entry.name for entry in list_inputs("y,./x", str(tmp_path / "a,b"), Settings())] == ["y", "x"]


@pytest.mark.parametrize("path", ["file:/a/b", "file:///a/b/", "file://localhost/a/b", "//a/c/../b", b"/a/b"])
def test_spellings_of_a_local_path(path):
    assert absolute(path) == "/a/b"


def test_spellings_of_a_remote_path():
    assert absolute("s3a://bucket/a//b/") == "s3a://bucket/a/b"
    assert absolute("hdfs:/a") == absolute("hdfs:///a") == "hdfs:///a"


def test_paths_that_are_not_paths():
    with pytest.raises(TypeError, match="commas"):
        path_text(["a", "b"])
    with pytest.raises(ValueError, match="empty"):
        path_text("")
    with pytest.raises(UnsupportedError, match="nonesuch://a/b"):
        list_inputs("nonesuch://a/b", "/", Settings())


def test_local_files_load_no_heavy_library(tmp_path):
    program = f"""
import sys
from emberline.config.setting import Settings
from emberline.formats import commit, paths, text
paths.list_inputs({str(tmp_path)!r}, "/", Settings())
print(*sorted({{"fsspec", "cramjam", "zstandard"}} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "\n"


def test_a_calls_conf_wins_and_old_names_are_updated():
    settings = file_settings(Settings({RECURSIVE.key: "false"}), {"mapred.input.dir.recursive": True})
    assert settings[RECURSIVE] is True


def sized(**sizes):
    return [Entry("/" + name.replace("_", "."), size, False) for name, size in sizes.items()]


def lengths(partitions):
    return [split.end - split.start for (split,) in partitions]


def test_split_arithmetic():
    assert lengths(cut_files(sized(a=100), 3, Settings())) == [33, 33, 34]
    assert lengths(cut_files(sized(a=14), 4, Settings())) == [3, 3, 3, 3, 2]
    assert lengths(cut_files(sized(a_gz=90, b=0, c_bz2=60), 5, Settings())) == [90, 30, 30]
    assert lengths(cut_files(sized(a=70 << 20), 1, Settings())) == [32 << 20, 32 << 20, 6 << 20]
    assert lengths(cut_files(sized(a=33 << 20), None, Settings())) == [33 << 20]
    assert lengths(cut_files(sized(a=100), 9, Settings(), smallest=45, unit=10)) == [40, 40, 20]


def test_gathering_whole_files():
    def grouped(partitions):
        return ["".join(split.path[1:] for split in partition) for partition in partitions]

    entries = sized(a=5, b=0, m=20, q=10, z=30)
    assert grouped(gather_text_files(entries, 2)) == ["amq", "bz"]
    assert grouped(gather_text_files(entries, 9)) == ["am", "q", "z", "b"]
    assert grouped(gather_binary_files(entries, 4, Settings())) == ["abmqz"]
    assert grouped(gather_binary_files(sized(**dict.fromkeys("abcdefg", 3_000_000)), 5, Settings())) == ["abcd", "efg"]
