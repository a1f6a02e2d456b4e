import io

import pytest

from tests.compiler.harness import agrees, expressions_agree, refusal

LINES = ["a,b,c", "", ",", " a, b ,", '"a,b",c', '"",""""', 'a"b,"say ""é"" twice",', "x\r\n", "y" * 40 + ',"z"\n']
ODD = ['"open', 'a,"b"c,d', "a\nb", '"a\rb"', "a\0b", '"a" ,b', "x" * 140_000, None]


@pytest.mark.parametrize("options", ["", "delimiter='a', quotechar=','", "skipinitialspace=True, strict=True"])
def test_a_line_is_read_as_a_row(options):
    ordinary = LINES if "quotechar" not in options else ["xay", ",xay,a,,,,", "a"]
    agrees(f"lambda line: next(csv.reader([line], {options}))", ordinary, [*ODD, *LINES, 'a, "b, c"'])


def test_options_about_quotes_and_escapes():
    options = ["quoting=csv.QUOTE_NONE", "quotechar=None", "escapechar='\\\\'", "doublequote=False"]
    expressions = [f"list(csv.reader([line], {each}))[0]" for each in options]
    expressions_agree(expressions, "line", LINES[:5], [*LINES[5:], "a\\,b", '"a\\"b"'])


def test_lines_of_a_string():
    expressions = ["list(csv.reader(io.StringIO(s)))", "list(io.StringIO(s))", "list(csv.reader(s.splitlines()))"]
    expressions_agree(expressions, "s", ["", "a,b", 'a\n\n"b,c",d\n'], ['"a\nb",c', "a\rb", "a\r\n"], io=io)


def test_rows_as_dicts():
    ordinary, odd = ["a,1", '"b,c",2'], ["", "a", "a,1,2"]
    agrees("lambda s: next(csv.DictReader([s], fieldnames=NAMES))", ordinary, odd, NAMES=["name", "age"])
    agrees("lambda s: next(csv.DictReader([s], ['name', 'age']))['age']", ordinary, odd)


def test_a_partition_is_read_by_one_reader():
    agrees("steps = [MapPartition(lambda _, lines: csv.reader(lines))]", LINES)


def test_fields_that_become_numbers_stay_in_python():
    assert "convert" in refusal("lambda s: next(csv.reader([s], quoting=csv.QUOTE_NONNUMERIC))", ['1,"a"'])
