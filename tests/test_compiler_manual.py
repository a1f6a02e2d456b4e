"""Apart from tests/compiler, which also runs on newer Pythons, whose libraries have other names."""

from emberline.compiler.manual import updated


def test_the_table_of_primitives_is_current(pytestconfig):
    written = (pytestconfig.rootpath / "docs/compiler.md").read_text()
    assert "| `builtins` | `abs`" in written
    assert written == updated(written), "Run: python -m emberline.compiler.manual docs/compiler.md"
