"""Which files a path names."""

import os, pathlib, tempfile
from pyspark import SparkContext


def attempt(label, f, marker=None):
    try:
        print(label, "->", f())
    except Exception as e:
        named = marker and marker in type(e).__name__ + str(e)
        print(label, "-> FAILS" + (f" ({marker})" if named else ""))


sc = SparkContext("local[2]", "text_paths")
with tempfile.TemporaryDirectory() as d:
    for name in [
        "in/a.txt",
        "in/b.txt",
        "in/_c.txt",
        "in/.d.txt",
        "in/zero.txt",
        "nest/top.txt",
        "nest/sub/low.txt",
        "odd/x,y.txt",
        "odd/v[1].txt",
        "odd/s p.txt",
        "colon/10:30.txt",
    ]:
        os.makedirs(os.path.dirname(f"{d}/{name}"), exist_ok=True)
        with open(f"{d}/{name}", "w") as f:
            f.write("" if "zero" in name else os.path.basename(name) + "\n")
    for p in [
        "in",
        "in/{a,b}.txt",
        "in/_c.txt",
        "in/*.csv",
        "nest",
        "nest/*",
        "odd/x,y.txt",
        "odd/v[1].txt",
        "odd/s p.txt",
        "colon",
    ]:
        attempt(p, lambda: sorted(sc.textFile(f"{d}/{p}").collect()))
    attempt("comma list", lambda: sc.textFile(f"{d}/in/b.txt,{d}/in/a.txt").collect())
    attempt("pathlib", lambda: sc.textFile(pathlib.Path(d, "in/a.txt")).collect())
    attempt("wholeTextFiles", lambda: sorted(k.replace(d, "") for k in sc.wholeTextFiles(f"{d}/in").keys().collect()))
sc.stop()
