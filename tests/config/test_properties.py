import random
import subprocess

import pytest

from emberline.config.properties import read_properties
from emberline.errors import SettingError


@pytest.fixture
def read(tmp_path):
    def read(data):
        (tmp_path / "p").write_bytes(data)
        return read_properties(tmp_path / "p")

    return read


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_separators_comments_and_escapes(read, ending, encoding):
    lines = ["# a=1 \\", " ! b", "", "a 1 ", "b=x y", "c : k=v", "d\tone,\\", "   two", r"e\ f=\u00e9\\", "g"]
    expected = {"a": "1", "b": "x y", "c": "k=v", "d": "one,two", "e f": "é\\", "g": ""}
    assert read(ending.join(lines).encode(encoding)) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a x,\\\n  #y,\\\n  !z", {"a": "x,#y,!z"}),
        ("a x\\\n\nb y", {"a": "x", "b": "y"}),
        ("a x\\", {"a": "x"}),
        (r"a \ud83d\ude00", {"a": "\U0001f600"}),
        ("a\u00a0b c\u2028d\u00a0", {"a\u00a0b": "c\u2028d\u00a0"}),
        (r"a \t\n\t", {"a": "\n"}),
        ("a = = b\na\\:c:d", {"a": "= b", "a:c": "d"}),
    ],
)
def test_the_corners_of_javas_rules(read, text, expected):
    assert read(text.encode()) == expected


def test_a_comment_may_be_in_another_encoding(read):
    assert read("# café\na b".encode("latin-1")) == {"a": "b"}


@pytest.mark.parametrize(
    ("data", "complaint"),
    [
        ("\na café".encode("latin-1"), "line 2 is not UTF-8"),
        ("a b".encode("utf-16"), "line 1 is not UTF-8"),
        ("a b".encode("utf-16-le"), "line 1 is not UTF-8"),
        (b"a 1\nb C:\\users", r"line 2 has \\u without four hex digits"),
    ],
)
def test_what_cannot_be_read_is_named_by_its_line(read, data, complaint):
    with pytest.raises(SettingError, match=complaint):
        read(data)


JAVA = """
public class Load {
    public static void main(String[] paths) throws Exception {
        for (String path : paths) {
            var loaded = new java.util.Properties();
            loaded.load(java.nio.file.Files.newBufferedReader(java.nio.file.Path.of(path)));
            loaded.forEach((key, value) -> System.out.print(hex(key) + "=" + hex(value) + " "));
            System.out.println();
        }
    }
    static String hex(Object text) {
        return java.util.HexFormat.of().formatHex(((String) text).getBytes(java.nio.charset.StandardCharsets.UTF_8));
    }
}
"""


@pytest.mark.spark
def test_random_files_are_read_as_java_reads_them(tmp_path):
    rng, pieces = random.Random(0), [*"abtn=: \t\f#!é\u00a0\n\n\r", "\r\n", "\\", "\\", "\\\n", r"\u0041"]
    paths = [tmp_path / str(number) for number in range(1000)]
    for path in paths:
        path.write_bytes(("".join(rng.choices(pieces, k=25)) + "z").encode())
    (tmp_path / "Load.java").write_text(JAVA)
    printed = subprocess.check_output(["java", tmp_path / "Load.java", *paths], text=True)
    for path, line in zip(paths, printed.splitlines(), strict=True):
        pairs = ([bytes.fromhex(part).decode() for part in pair.split("=")] for pair in line.split())
        assert read_properties(path) == {key: value.strip(" \t\f") for key, value in pairs}, path.read_bytes()
