"""textFile on awkward bytes."""

import bz2, gzip, os, tempfile
from pyspark import SparkContext


def attempt(label, f, marker=None):
    try:
        print(label, "->", f())
    except Exception as e:
        named = marker and marker in type(e).__name__ + str(e)
        print(label, "-> FAILS" + (f" ({marker})" if named else ""))


sc = SparkContext("local[2]", "text_bytes")
with tempfile.TemporaryDirectory() as d:

    def read(name, data, parts=1, **kw):
        path = os.path.join(d, name)
        with open(path, "wb") as f:
            f.write(data)
        attempt(name, lambda: ascii(sc.textFile(path, parts, **kw).collect()))
        return path

    bom = read("bom", b"\xef\xbb\xbfid\r\nx\r\n")
    print("bom wholeTextFiles ->", ascii(sc.wholeTextFiles(bom).values().collect()))
    read("lone_cr", b"a\rb\n\nc")
    read("crlf_tiny_splits", b"aa\r\nbb\r\n\r\ncc\r\n", 7)
    read("other_separators", "a\x0bb\x0cc\x85d\u2028e\x00f\n".encode())
    read("latin1", b"caf\xe9\n")
    read("latin1_raw", b"caf\xe9\n", use_unicode=False)
    read("empty", b"")
    read("two_members.gz", gzip.compress(b"a\n") + gzip.compress(b"b\n"), 4)
    read("packed.bz2", bz2.compress(b"a\nb\n"))
    read("truncated.gz", gzip.compress(b"row\n" * 99)[:-12])
sc.stop()
