import re
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.cli.running import emberline, write


def test_the_program_runs_as_main_with_its_arguments_and_neighbours(tmp_path):
    write(tmp_path / "neighbour.py", "WORD = 'near'")
    source = """
        import atexit, sys, neighbour
        from pyspark import SparkConf
        print(__name__, sys.argv[1:], neighbour.WORD, SparkConf().get("spark.app.name"), SparkConf(False).getAll())
        print({"click", "rich"} & set(sys.modules))
        atexit.register(lambda: print(sys.modules["__main__"].neighbour.WORD))
    """
    done = emberline("submit", write(tmp_path / "app.py", source), "--help", "b c")
    assert done.stdout == "__main__ ['--help', 'b c'] near app.py []\nset()\nnear\n", done.stderr


@pytest.mark.parametrize(("source", "status"), [("raise SystemExit(7)", 7), ("raise KeyboardInterrupt", 130), ("(", 1)])
def test_the_exit_status_is_passed_on(tmp_path, source, status):
    assert emberline("submit", write(tmp_path / "app.py", source)).returncode == status


def test_a_traceback_starts_in_the_program(tmp_path):
    done = emberline("submit", write(tmp_path / "app.py", "1 / 0"))
    assert done.returncode == 1
    assert done.stderr.splitlines()[1] == f'  File "{tmp_path}/app.py", line 1, in <module>'


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ([], "name the program"),
        (["missing.py"], "cannot read the program"),
        (["--executor-memory", "lots", "app.py"], "spark.executor.memory cannot be 'lots'"),
    ],
)
def test_a_bad_command_line_is_refused_with_its_cause(arguments, complaint):
    done = emberline("submit", *arguments)
    assert done.returncode == 2
    assert complaint in done.stderr
    assert "Traceback" not in done.stderr


def test_shipped_files_and_the_alias_reach_the_executors(tmp_path):
    write(tmp_path / "lib/tools.py", "from pyspark import SparkFiles\nread = lambda n: open(SparkFiles.get(n)).read()")
    write(tmp_path / "zipped/wrapper.py", "import tools\ndef read(name): return tools.read(name)")
    write(tmp_path / "data/a.txt", "A")
    shutil.make_archive(tmp_path / "code", "zip", tmp_path / "zipped")
    shutil.make_archive(tmp_path / "data", "gztar", tmp_path / "data")
    source = """
        import wrapper
        from pyspark import SparkContext
        sc = SparkContext()
        print(sc.master, sc.appName, sc.parallelize(["a.txt", "env/a.txt"]).map(wrapper.read).collect())
    """
    write(tmp_path / "main/app.py", source)
    shipped = ["--py-files", "lib/tools.py,code.zip", "--files", "data/a.txt", "--archives", "data.tar.gz#env"]
    done = emberline("submit", "--master", "local[2]", "--name", "N", *shipped, "main/app.py", cwd=tmp_path)
    assert done.stdout == "local[2] N ['A', 'A']\n", done.stderr


def test_debug_runs_tasks_in_the_driver_and_trace_tells_of_them(tmp_path):
    source = """
        import os, pyspark
        print(pyspark.SparkContext("local").range(1).map(lambda _: os.getpid()).collect() == [os.getpid()])
    """
    done = emberline("submit", "--debug", "--trace", write(tmp_path / "app.py", source))
    assert done.stdout == "True\n", done.stderr
    assert "collect at" in done.stderr


def test_the_shell_has_a_context_and_outlives_errors():
    typed = "def twice(x): return 2 * x\n\n1 / 0\nspark.sparkContext is sc, sc.range(4).map(twice).sum()\n"
    done = emberline("shell", "--master", "local[1]", input=typed)
    assert "(True, 12)" in done.stdout, done.stderr
    assert "ZeroDivisionError" in done.stderr
    assert done.returncode == 0


def test_tracebacks_have_only_the_users_frames(tmp_path):
    typed = "sc.range(4).map(lambda n: 1 / 0).count()\nsc.range(4).coalesce(0)\nimport pyspark.mlib\n"
    shown = emberline("shell", "--master", "local[1]", input=typed).stderr
    assert all(name in shown for name in ("JobFailedError", "ValueError", "UnsupportedImportError"))
    assert set(re.findall(r'File "<?([a-z/]*)', shown)) == {"console"}
    program = write(tmp_path / "app.py", "import pyspark.ml; pyspark.ml.Pipeline()")
    assert re.findall('File "(.*)"', emberline("submit", program).stderr) == [str(program)]


def test_an_error_that_emberline_did_not_mean_keeps_its_frames(tmp_path):
    program = write(tmp_path / "app.py", "from pyspark.statcounter import StatCounter; StatCounter(['a'])")
    assert "in add_all" in emberline("submit", program).stderr


def test_help_lists_every_command_and_flag():
    listing = emberline("--help").stdout
    assert all(
        f"\n  {name} " in listing
        for name in ("submit", "shell", "link", "unlink", "history", "doctor", "why", "trace", "whatif")
    )
    assert "--py-files" in emberline("shell", "--help").stdout


def test_verbose_hides_secrets(tmp_path):
    flags = ["-v", "--name", "n", "--conf", "spark.hadoop.fs.s3a.secret.key=hunter2"]
    shown = emberline("submit", *flags, write(tmp_path / "app.py", "")).stderr
    assert shown == "spark.app.name=n\nspark.hadoop.fs.s3a.secret.key=(redacted)\n"


def test_the_version_is_where_tools_look_for_sparks():
    done = emberline("submit", "--version")
    assert (done.returncode, re.search(r"version ([\d.]+)", done.stderr)[1]) == (0, "4.3.0")


def test_patterns_and_addresses_name_the_program_and_its_files(tmp_path):
    for name in ("lib/one.py", "lib/two.py", "served/far.py"):
        write(tmp_path / name, f"NAME = {name!r}")
    for name in ("a.txt", "_b.txt", "c.csv"):
        write(tmp_path / "data [1]" / name, name)
    source = """
        import far, one, two, os, sys
        from pyspark import SparkContext, SparkFiles
        sc = SparkContext("local")
        names = [os.path.basename(path) for path in sc.getConf().get("spark.files").split(",")]
        print(sc.parallelize(names).map(lambda name: open(SparkFiles.get(name)).read()).collect(), sys.argv[1:])
        print(sc.range(1).map(lambda _: [far.NAME, one.NAME, two.NAME]).first())
    """
    write(tmp_path / "served/app.py", source)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        served = f"http://127.0.0.1:{server.server_port}/served"
        flags = ["--py-files", f"local://{tmp_path}/lib/*.py,{served}/far.py", "--files", "*.txt,*.none"]
        done = emberline("submit", *flags, f"{served}/app.py", "x", cwd=tmp_path / "data [1]")
        missing = emberline("submit", f"{served}/none.py")
        server.shutdown()
    assert done.stdout == "['_b.txt', 'a.txt'] ['x']\n['served/far.py', 'lib/one.py', 'lib/two.py']\n", done.stderr
    assert "*.none matches no file" in done.stderr
    assert (missing.returncode, "none.py cannot be fetched" in missing.stderr) == (2, True)
