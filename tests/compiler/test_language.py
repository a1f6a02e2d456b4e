import functools
import operator

import pytest

from tests.compiler.harness import Program, agrees, refusal

NUMBERS = list(range(1, 30))


def test_loops_with_break_continue_and_else():
    text = """
    def f(n):
        steps = 0
        while n != 1:
            n = n // 2 if n % 2 == 0 else 3 * n + 1
            steps += 1
            if steps > 20:
                break
        else:
            return steps, -1
        for divisor in range(2, n):
            if n % divisor:
                continue
            return steps, divisor
        return steps, n
    """
    agrees(text, NUMBERS)


def test_a_variable_that_starts_as_an_integer_and_becomes_a_float():
    text = """
    def f(n):
        total = 0
        for i in range(n):
            total += i / 2
        return total
    """
    agrees(text, NUMBERS, [0])


def test_helpers_closures_defaults_and_partials():
    text = """
    def scaled(x, by=2, *, plus=0):
        return x * by + plus

    def adder(n):
        return lambda x: x + n

    add_five, tripled = adder(5), functools.partial(scaled, by=3)

    def f(x):
        def twice(g, *values):
            return [g(g(value)) for value in values]
        return scaled(x), scaled(x, plus=x), add_five(x), tripled(x), twice(adder(x), 1, 2), second((0, x))
    """
    agrees(text, NUMBERS, second=operator.itemgetter(1))


def test_methods_of_an_object_from_outside():
    text = """
    class Pricing:
        base = 10
        def __init__(self, rate):
            self.rate = rate
        @property
        def double(self):
            return 2 * self.rate
        @staticmethod
        def floor(x):
            return max(x, 3)
        def price(self, x):
            return self.floor(x) * self.double + self.base

    f = Pricing(1.5).price
    """
    agrees(text, NUMBERS)


@pytest.mark.parametrize("function", [str.upper, len, functools.partial(str.split, sep="a"), operator.itemgetter(0)])
def test_a_builtin_as_the_function_itself(function):
    agrees("steps = [Map(g)]", ["banana", "é"], g=function)


def test_except_clauses_catch_what_the_kernel_raises():
    text = """
    def f(line):
        fields = line.split(",")
        try:
            try:
                number = 100 // int(fields[1])
            except (IndexError, KeyError):
                return "short", 0
        except ValueError:
            return "bad", 0
        except Exception:
            return "other", 0
        else:
            return "good", number
    """
    agrees(text, ["a,5", "a", "a,x", "a,0"], ["a,1_0", "a," + "9" * 30])


def test_raise_and_assert_are_left_to_python():
    text = """
    def f(x):
        assert x != 100, f"bad {x}"
        if x == 200:
            raise RuntimeError(f"worse {x!r:>9}")
        try:
            return 1 // (x - 300)
        except ZeroDivisionError as error:
            return len(str(error))
    """
    agrees(text, NUMBERS, [100, 200, 300])


def test_every_kind_of_step():
    text = """
    def pieces(n):
        for i in range(n % 4):
            if i != 1:
                yield i
        yield from (n, -n)

    steps = [FlatMap(pieces), Filter(lambda x: x % 3), KeyBy(lambda x: x > 0), MapValues(lambda x: x * x),
             FlatMapValues(lambda x: [x, x + 1][: x % 3])]
    """
    agrees(text, NUMBERS, [2**62])


def test_a_filter_keeps_none_from_the_steps_after_it():
    text = (
        "steps = [Map(lambda x: {'n': x} if x % 2 else None), Filter(lambda r: r is not None), Map(lambda r: r['n'])]"
    )
    agrees(text, NUMBERS)


def test_a_record_that_fails_halfway_leaves_no_output_behind():
    text = """
    def f(n):
        yield n
        yield n * n
    steps = [FlatMap(f)]
    """
    assert Program(text).check([*NUMBERS, 2**40, *NUMBERS]).handed_back == 1


def test_a_variable_that_only_some_paths_set():
    text = """
    def f(line):
        for word in line.split():
            last = word
        if len(line) > 3:
            size = "long"
        elif len(line) > 1:
            size = "short"
        return last, size
    """
    agrees(text, ["a b c", "ab"], ["a", "  "])


def test_a_branch_that_prints_is_left_to_python(capsys):
    text = """
    def f(word):
        if not word:
            print("empty")
            return 0
        try:
            return int(word)
        except ValueError:
            print("bad", word)
    """
    made, execution = Program(text).run(["1", "x", "2", "", "3"])
    assert [shown for _, shown in made] == ["1", "None", "2", "0", "3"]
    assert (execution.compiled, capsys.readouterr().out) == (3, "bad x\nempty\n")


def test_zipping_any_number_of_rows():
    agrees("lambda s: list(zip(*[s.split()[i:] for i in range(3)]))", ["a b c d", "a", ""])
    agrees("def f(s):\n  places, words = zip(*enumerate(s.split()))\n  return sum(places), len(words)", ["a b"], [""])


def test_an_output_larger_than_the_buffers():
    agrees("steps = [FlatMap(lambda n: ('x' * 100 for _ in range(n)))]", [1, 40_000, 2])


@pytest.mark.parametrize(
    ("body", "named"),
    [
        ("print(x)", "print"),
        ("x.__class__", "int.__class__"),
        ("f(x - 1) if x else 0", "recursion"),
        ("hash(x)", "hash"),
        ("[y for y in {x, 2}]", "iter(set"),
    ],
)
def test_a_refusal_names_the_line_and_the_construct(body, named):
    blocker = refusal(f"def f(x):\n    return {body}", [1, 2])
    assert ".py:3: " in blocker
    assert named in blocker


def test_the_steps_before_one_that_is_refused_are_still_compiled():
    execution = Program("steps = [Filter(lambda x: x % 2), Map(lambda x: complex(x))]").check(NUMBERS)
    assert (execution.compiled, "complex" in execution.blocker) == (len(NUMBERS), True)


def test_a_kernel_serves_other_values_of_a_global_but_not_other_types():
    program = Program("lambda x: x * FACTOR")
    for factor in (2, 3, 1.5, "ab"):
        program.names["FACTOR"] = factor
        assert program.check(NUMBERS).compiled == len(NUMBERS)
