import time
from datetime import date, datetime, timedelta
from itertools import product

import pytest

from tests.compiler.harness import agrees, expressions_agree, refusal

SETUP = "from datetime import date, datetime, timedelta, timezone\n"
MOMENTS = [
    datetime(2024, 2, 29, 12, 0, 1, 500),
    datetime(1969, 12, 31, 23, 59, 59, 999_999),
    datetime(2021, 1, 3),
    datetime(2000, 9, 6, 0, 7, 9),
    datetime(1900, 3, 1, 13, 30),
]
EDGES = [datetime.min, datetime.max, datetime(999, 1, 1), datetime(2020, 1, 1).astimezone(), date(2020, 1, 1), None]
SPANS = [timedelta(1), timedelta(-1, 5, 1), timedelta(hours=36, microseconds=3), timedelta(seconds=-1)]


@pytest.fixture
def zone(monkeypatch):
    def choose(name):
        monkeypatch.setenv("TZ", name)
        time.tzset()

    yield choose
    monkeypatch.undo()
    time.tzset()


def or_none(expression):
    return f"{SETUP}def f(x):\n  try:\n    return {expression}\n  except ValueError:\n    return None"


def test_the_calendar():
    days = [*range(1, 800), *range(693_500, 694_100), *range(730_000, 730_600), *range(1, 3_652_060, 997), 3_652_059]
    text = SETUP + "f = lambda n: (d := date.fromordinal(n), d.toordinal(), d.weekday(), tuple(d.isocalendar()))"
    agrees(text, days, [0, 3_652_060])


def test_fields_are_checked():
    ordinary = list(product([0, 1900, 2000, 2023, 2024, 10_000], range(14), [0, 28, 29, 30, 31, 32], [23, 24]))
    agrees(or_none("datetime(*x)"), ordinary, [(2**31, 1, 1, 0), (2000, -1, 1, 0), (2000.0, 1, 1, 0)])


@pytest.mark.slow
def test_moments_and_spans():
    expressions = ["t + d", "d + t", "t - d", "t.date() + d", "t.date() - d", "t - START", "t.date() - START.date()"]
    expressions += ["d.total_seconds()", "-d", "abs(d)", "d * 3 - 2 * d + d", "d / 2", "d / -7", "d // 7", "bool(d)"]
    expressions += ["d / timedelta(hours=1.5)", "d // timedelta(minutes=1)", "d % timedelta(weeks=1, milliseconds=2)"]
    expressions += ["t < START", "d > timedelta(0)", "t.replace(minute=0, day=1)", "t.isoweekday()", "max(t, START)"]
    expressions += ["t.isocalendar().week", "t == t.date()"]
    odd = [*product(EDGES, SPANS[:2]), (MOMENTS[0], timedelta.max), (MOMENTS[0], timedelta(0))]
    expressions_agree(expressions, "t, d", list(product(MOMENTS, SPANS)), odd, SETUP, START=datetime(2000, 1, 1))


@pytest.mark.slow
def test_writing():
    expressions = ["t.strftime('%Y-%m-%d %H:%M:%S.%f %%%z')", "t.strftime('%a %A %b %B %I%p %y %j %u%w %U %W %V')"]
    expressions += ["f'{t.date():%F %T} {t}'", "t.isoformat()", "str(t.date())", "str((t, t.date()))", "str(d)"]
    expressions_agree(expressions, "t, d", list(product(MOMENTS, SPANS)), list(product(EDGES, SPANS[:1])), SETUP)


@pytest.mark.parametrize("how", ["%d/%b/%Y:%H:%M:%S", "%Y-%m-%dT%H:%M:%S.%f", "%A, %B %d %y %I:%M %p", "%Y%m%d"])
def test_reading_by_a_format(how):
    texts = [moment.strftime(how) for moment in MOMENTS]
    wrong = ["", "never", texts[0] + "0", texts[0][:5]] * (how != "%Y%m%d")
    ordinary = [*texts, *map(str.swapcase, texts), texts[0].replace("29", "30"), texts[2].replace("03", "3"), *wrong]
    odd = ["2024110", "202411", " 3/Jan/2021:00:00:00", "03/Jan/2021:00:00:61", "٣/Jan/2021:00:00:00", None]
    agrees(or_none(f"datetime.strptime(x, {how!r})"), ordinary, odd)


def test_a_moment_with_an_offset_can_be_used_inside_the_kernel():
    text = """
    def f(x):
        t = datetime.datetime.strptime(x, "%d/%b/%Y:%H:%M:%S %z")
        u = t.astimezone(datetime.timezone.utc) + datetime.timedelta(1)
        return t.hour, t.date(), t.timestamp(), str(t), u.strftime("%d %H %z"), u - t, t.replace(tzinfo=None)
    """
    start = "01/Aug/1995:23:00:01 "
    agrees(
        text, [start + each for each in ("-0400", "+05:30", "Z")], [start + each for each in ("+2400", "+010203", "")]
    )
    assert "no layout" in refusal("lambda x: datetime.datetime.strptime(x, '%Y%z')", ["2000+0100"])


def test_reading_iso_formats():
    ordinary = [*map(str, MOMENTS), "2020-01-02", "2020-01-02T03:04", "2020-01-02 03:04:05.6", "2021-02-29", "", "N/A"]
    odd = ["20200102", "2020-W01-1", "2020-01-02T24:00", "2020-01-02T03:04:05Z", "2020-01-02T03:04:05.1234567"]
    agrees(or_none("datetime.fromisoformat(x)"), ordinary, odd)
    agrees(or_none("date.fromisoformat(x)"), ["2020-01-02", "2020-13-01", "unknown"], ordinary + odd)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("stamps", [[0, -1, 1_700_000_000], [0.5, -0.0000005, 1.0000015, 1_700_000_000.9999996]])
def test_timestamps(zone, stamps):
    zone("UTC")
    expressions = ["datetime.utcfromtimestamp(x)", "datetime.fromtimestamp(x).timestamp()", "date.fromtimestamp(x)"]
    expressions += ["datetime.fromtimestamp(x, tz=timezone.utc).isoformat()"]
    expressions_agree(expressions, "x", stamps, [1e18, float("nan"), -62_135_596_800], SETUP)


@pytest.mark.slow
def test_time_tuples(zone):
    zone("UTC")
    expressions = ["time.mktime(time.strptime(s, '%Y-%m-%d %H:%M:%S'))", "time.strptime(s[:10], '%Y-%m-%d')[:9]"]
    expressions += ["time.mktime(datetime.fromisoformat(s + '.5').timetuple())", "date(2020, 3, 1).timetuple().tm_yday"]
    expressions += ["time.strftime('%F %T %a', time.gmtime(x))", "time.localtime(x).tm_isdst", "time.gmtime(x).tm_wday"]
    ordinary = [("2024-02-29 12:00:01", -0.5), ("1970-01-01 00:00:00", 1_700_000_000.9)]
    odd = [("2016-12-31 23:59:60", 1e18), ("1969-12-31 23:59:59", float("nan"))]
    expressions_agree(expressions, "s, x", ordinary, odd, SETUP, time=time)


def test_a_week_is_not_taken_for_one_argument_of_a_template():
    assert "template" in refusal("lambda t: '%s' % t.isocalendar()", MOMENTS)


def test_local_time_in_another_zone_stays_in_python(zone):
    zone("EST5EDT")
    assert "time zone" in refusal("lambda x: datetime.datetime.fromtimestamp(x)", [0, 1_700_000_000])
