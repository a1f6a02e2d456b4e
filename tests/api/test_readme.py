import re

from tests.cli.running import python


def test_the_opening_program_prints_what_the_readme_says(pytestconfig):
    readme = (pytestconfig.rootpath / "README.md").read_text()
    program, output = re.search(r"```python\n(.*?)```\s+```text\n(.*?)```", readme, re.DOTALL).groups()
    assert python(program) == output
