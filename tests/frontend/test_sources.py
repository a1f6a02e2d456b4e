import subprocess
import sys
import zipfile

from emberline.frontend import read_source

# Each function gives the name of the frame that its body runs in, which is the loop's only if its source arrived.
WHERE = "import sys\nspy = [sys._getframe]\nwhere = lambda _: spy[0]().f_code.co_name\n"
PROGRAM = f"""{WHERE}
import linecache
from emberline import SparkContext

def run_cell(name, text):
    linecache.cache[name] = len(text), None, text.splitlines(True), name  # As IPython keeps it.
    exec(compile(text, name, "exec"), globals())

with SparkContext("local[1]", pyFiles=["deps.zip"]) as sc:
    import beside, zipped
    run_cell("<ipython-input-1>", "def inner(x): return spy[0]().f_code.co_name")
    run_cell("/tmp/ipykernel_1/2.py", "def cell(x): return inner(x)")
    for function in where, beside.where, zipped.named, zipped.make(), cell:
        print(*set(sc.range(5000, numSlices=1).map(function).collect()[128:]))  # The first are timed as plain calls.
"""


def test_source_reaches_the_executors_from_a_command_a_module_a_zip_and_cells(tmp_path):
    (tmp_path / "beside.py").write_text(WHERE)
    with zipfile.ZipFile(tmp_path / "deps.zip", "w") as archive:
        body = "spy[0]().f_code.co_name"
        archive.writestr("zipped.py", f"{WHERE}def named(_): return {body}\ndef make(): return lambda _: {body}\n")
    printed = subprocess.check_output([sys.executable, "-uc", PROGRAM], cwd=tmp_path, text=True)
    assert printed.splitlines() == ["<emberline loop>"] * 5


def test_a_file_that_was_edited_is_read_again(tmp_path):
    file = tmp_path / "job.py"
    for text in "a = 1\n", "a = 22\n":
        file.write_text(text)
        assert read_source(str(file)) == text
    file.unlink()
    assert read_source(str(file)) is None


def test_a_file_is_decoded_as_python_decodes_it(tmp_path):
    (tmp_path / "marked.py").write_bytes("a = 'é'\r\n".encode("utf-8-sig"))
    (tmp_path / "latin.py").write_bytes(b"# coding: latin-1\na = '\xe9'")
    assert read_source(str(tmp_path / "marked.py")) == "a = 'é'\n"
    assert read_source(str(tmp_path / "latin.py")).endswith("a = 'é'\n")
