"""Drives every page in Chromium, from history and while an application runs. One file, so that it is one browser."""

import contextlib
import copy
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from emberline import SparkConf, SparkContext
from emberline.errors import JobCancelledError, JobFailedError
from tests.browser import chromium
from tests.ui import troubled_logs
from tests.ui.servers import history
from tests.waiting import wait_until

pytestmark = pytest.mark.browser


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    """A page that may raise no script error, break no security policy and fetch nothing from elsewhere."""
    context, faults = browser.new_context(color_scheme="light"), []
    context.set_default_timeout(60_000)
    page = context.new_page()
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda line: line.type == "error" and "net::" not in line.text and faults.append(line.text))
    page.on("request", lambda request: request.url.startswith("http://127.0.0.1:") or faults.append(request.url))
    yield page
    context.close()
    assert faults == []


@pytest.fixture(scope="module")
def sc():
    with SparkContext("local[2]", "watched", conf=SparkConf().set("spark.ui.port", "0")) as context:
        yield context


@pytest.fixture
def start(sc):
    """Starts an action in the background, and gives its job's id, its stages' ids and its future."""
    status, started = sc.statusTracker(), []

    def start(action):
        before = set(status.getJobIdsForGroup(None))
        future = pool.submit(action)
        [job_id] = wait_until(lambda: set(status.getJobIdsForGroup(None)) - before)
        started.append(future)
        return job_id, sorted(status.getJobInfo(job_id).stageIds), future

    with ThreadPoolExecutor(8) as pool:
        yield start
        wait_until(lambda: sc.cancelAllJobs() or all(future.done() for future in started))


@pytest.fixture(scope="module")
def troubled(tmp_path_factory):
    """The address of a history server for the logs of `troubled_logs`."""
    troubled_logs.write(folder := tmp_path_factory.mktemp("logs"))
    with history(folder) as client:
        yield str(client.base_url).rstrip("/")


def sees(page, selector, text):
    page.locator(selector, has_text=text).first.wait_for()


def text_of(page, selector):
    return " ".join(page.locator(selector).first.inner_text().split())


def stat(page, label):
    """The figure under that label at the top of the page, and its note."""
    return text_of(page, f".stat:has(dt:text-is('{label}'))").removeprefix(label).strip()


def has_focus(page, text):
    sees(page, ":focus", re.compile(f"^{text}$"))


def menu(page, name):
    page.click(f"#top nav >> text={name}")
    sees(page, "#top [aria-current]", name)
    page.wait_for_load_state()


def explained(page, link, text):
    page.wait_for_load_state()
    page.locator(link).first.click()
    sees(page, "#drawer[open]", text)
    page.keyboard.press("Escape")
    page.wait_for_function("() => !history.state?.drawer")


def tour(page, job_id=1):
    """Every page of a run whose job reads a cached RDD."""
    page.click(f'#jobs a[href$="/jobs/{job_id}"]')
    sees(page, "#graph .rdd.cached", "cached")
    sees(page, "#trace tbody", "launch")
    page.locator("#graph .stage > a:not(.rdd)").last.click(position={"x": 30, "y": 15})
    sees(page, "#locality", "PROCESS_LOCAL")
    sees(page, "#quantiles", "Median")
    explained(page, "#timeline a[data-why]", "Why it ran there")
    explained(page, "text=Why did it run this way?", "Why it ran this way")
    menu(page, "Stages")
    page.click(".chips >> text=Complete")
    sees(page, ".chips [aria-current]", "Complete")
    menu(page, "Storage")
    explained(page, "#block-maps a[data-why]", "Its life")
    page.locator("#rdds td a").first.click()
    sees(page, "#blocks", "In memory, executor")
    menu(page, "Executors")
    sees(page, "#executors", "Active")
    menu(page, "Pools")
    sees(page, "#pools", "default")
    menu(page, "Environment")
    page.fill("input[name=q]", "spark.master")
    page.locator("td", has_text="spark.app.name").wait_for(state="detached")
    sees(page, "td", "local")
    menu(page, "Doctor")
    sees(page, "#summary", "Findings are ranked")


def test_every_page_from_history(page, samples):
    page.goto(str(samples.base_url))
    page.fill("input[name=q]", "image")
    page.locator("text=sensor-sum").wait_for(state="detached")
    page.click("text=image-index")
    tour(page)
    sees(page, ".finding", "cache-eviction")
    page.click(".finding .chips >> text=RDD 1")
    sees(page, "#evictions", "Dropped from memory")


def test_every_page_live(page, sc, start):
    numbers = sc.parallelize(range(1000), 4).map(lambda n: n * n).cache()
    numbers.count()
    job_id, _, total = start(numbers.sum)
    total.result()
    page.goto(sc.uiWebUrl)
    tour(page, job_id)
    menu(page, "Executors")
    page.locator("#executors >> text=Threads").first.click()
    sees(page, "#dump", "MainThread")


def test_a_large_stage_can_be_sorted_paged_and_zoomed(page, samples):
    page.goto(f"{samples.base_url.join('/history/app-20261225090815-0000/stages/0')}")
    page.click("#tasks th >> text=Duration")
    sees(page, "#tasks th[aria-sort=descending]", "Duration")
    page.click("#tasks >> text=Next")
    sees(page, "#tasks .pager", "of 2,000")
    sees(page, "#tasks .pager", "51")
    lane = page.locator("#timeline .lane").first
    lane.drag_to(lane, source_position={"x": 300, "y": 10}, target_position={"x": 330, "y": 10})
    page.locator("#timeline a[data-why]").nth(5).hover()
    sees(page, "#tip", "PROCESS_LOCAL")
    page.go_back()
    sees(page, "#timeline", "Height shows")


def test_the_theme_follows_the_system_until_it_is_chosen(page, samples):
    def is_dark():
        return int(page.evaluate("getComputedStyle(document.body).backgroundColor")[4:].split(",")[0]) < 64

    page.goto(str(samples.base_url))
    assert not is_dark()
    page.emulate_media(color_scheme="dark")
    assert is_dark()
    page.click("#theme")
    page.reload()
    assert not is_dark()


# A running application

PROGRAM = """
import sys, time
from emberline import SparkConf, SparkContext
settings = {"spark.ui.port": "0", "spark.emberline.ui.token": sys.argv[1], "spark.redaction.regex": "colour"}
sc = SparkContext("local[1]", conf=SparkConf().setAll([*settings.items(), ("spark.copy", "x" + sys.argv[1])]))
print(sc.uiWebUrl, flush=True)
input()
sc.parallelize([1], 1).foreach(lambda _: time.sleep(600))
"""
TOKEN = "a+b/c=d&e%41+sixteen"


def test_a_pasted_token_lets_in_and_stays_hidden_and_every_tab_sees_the_programs_end(page):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", PROGRAM, TOKEN], text=True, **pipes) as program:
        try:
            url = program.stdout.readline().strip()
            page.goto(f"{url}/environment?token={TOKEN}")
            assert page.url == f"{url}/environment"
            assert "redacted" in text_of(page, "tr:has-text('spark.emberline.ui.token')")
            assert "sixteen" not in page.content()

            hidden = page.context.new_page()  # a tab in the background, which does not poll
            hidden.add_init_script("Object.defineProperty(document, 'hidden', {value: true})")
            with hidden.expect_request(lambda request: "emberline-await-end" in request.headers):
                hidden.goto(f"{url}/jobs")
            menu(page, "Jobs")
            sees(page, "#jobs", "No job has run yet")
            print(file=program.stdin, flush=True)
            page.click("#jobs td a")
            sees(page, "h1", "Job 0")
            page.wait_for_load_state()
            page.once("dialog", lambda dialog: dialog.accept())
            page.click("text=Cancel job")  # which raises in the program, and so ends it
            assert "JobCancelledError" in program.communicate(timeout=60)[1]
        finally:
            program.kill()
    for tab, where in ((page, "#summary"), (hidden, "#jobs")):
        sees(tab, "#ended", "The application has ended")
        sees(tab, f"{where} .badge", "Cancelled")
        assert "Live" not in text_of(tab, "#top")
    page.click("#top nav >> text=Stages")
    assert page.url == f"{url}/jobs/0"


@pytest.fixture
def stuck(sc, start):
    """The id of a job that holds every executor."""
    sleep = time.sleep
    job_id, [stage_id], _ = start(sc.range(10_000, numSlices=2).map(lambda n: n % 5000 == 4000 and sleep(600)).sum)
    wait_until(lambda: sc.statusTracker().getStageInfo(stage_id).numActiveTasks == 2)
    return job_id


def dump_until(page, sc, selector, text):
    def is_there():
        page.goto(f"{sc.uiWebUrl}/executors")
        page.locator("#executors >> text=Threads").first.click()
        page.wait_for_selector("#dump")
        return page.locator(selector, has_text=text).count()

    wait_until(is_there)


def test_a_thread_dump_marks_the_users_line_and_links_to_its_task(page, sc, stuck):
    dump_until(page, sc, "#dump pre mark", "and sleep(600)")
    assert re.search(r"runs task \d+ .* in <lambda> at test_browser\.py:\d+$", text_of(page, "#dump summary"))
    assert page.locator("#dump pre mark").count() == 1
    assert "emberline loop" not in page.locator("#dump").text_content()
    explained(page, "#dump a[data-why]", "It has not ended")


def test_a_thread_dump_of_a_compiled_stage_lists_its_steps(page, sc, start):
    def orbit(n):
        while n % 10**9 > 100_000:
            n = n % 1000 + 200_000
        return n

    start(sc.range(10**12, numSlices=2).map(orbit).filter(lambda n: n < 0).count)
    dump_until(page, sc, "#dump .steps", "Map(orbit at test_browser.py:")
    assert "Filter(<lambda> at test_browser.py:" in text_of(page, "#dump .steps")
    assert re.search(r"runs task \d+ .* in compiled code$", text_of(page, "#dump summary"))


def test_a_stage_says_what_was_compiled_and_what_stood_in_the_way(page, sc, start):
    def grown(n):
        return n * 2**62 // 2**62 if n == 19_000_000 else n

    _, [stage_id], count = start(sc.range(20_000_000, numSlices=2).map(grown).filter(lambda n: n % 2).count)
    assert count.result() == 10_000_000
    page.goto(f"{sc.uiWebUrl}/stages/{stage_id}")
    assert re.search(r"map at test_browser.py:\d+ → filter at", text_of(page, "#executions > p"))
    assert re.search(r"Map > Filter .* Machine code .* [\d.]+ m?s [\d,]{9,} 1$", text_of(page, "#executions tbody tr"))

    _, [stage_id], count = start(sc.range(2_000_000, numSlices=2).map(lambda n: len(time.ctime(n))).count)
    count.result()
    page.goto(f"{sc.uiWebUrl}/stages/{stage_id}")
    assert re.search(r"Not compiled: test_browser\.py:\d+: .*ctime", text_of(page, "#executions"))


def test_every_kind_of_waiting_stage_names_the_job_ahead_of_it(page, sc, start, tmp_path):
    def check(action, partitions, stage=-1):
        _, stage_ids, _ = start(action)
        page.goto(f"{sc.uiWebUrl}/stages/{stage_ids[stage]}")
        assert page.locator("#pending td:first-child").all_inner_texts() == partitions
        assert re.search(
            rf"Ahead of it: job {ahead} \(foreach at test_browser.py:\d+\), which is running", text_of(page, "#pending")
        )

    numbers, mended = sc.parallelize(range(6), 6), tmp_path / "mended"
    shuffled = numbers.map(lambda n: (n, 1 / (n < 5 or mended.exists()))).partitionBy(1)
    with pytest.raises(JobFailedError):
        shuffled.count()
    mended.touch()
    ahead, [short], _ = start(lambda: sc.range(5000, numSlices=5000).foreach(lambda _: time.sleep(0.05)))
    page.goto(f"{sc.uiWebUrl}/stages/{short}")
    assert "executors are busy" in text_of(page, "#pending")
    check(lambda: numbers.take(1), ["Partition 0"])
    check(lambda: sc.runJob(numbers, list, [3, 5]), ["Partition 3", "Partition 5"])
    _, [rerun, _], _ = start(shuffled.count)
    page.goto(f"{sc.uiWebUrl}/stages/{rerun}")
    assert re.match(rf"(?=.*Partition 5 ).*Ahead of it: job {ahead}", text_of(page, "#pending table"))
    check(numbers.groupBy(abs, 2).count, ["Partitions 0, 1"])
    page.click(f"#pending >> text=job {ahead}")
    sees(page, "h1", f"Job {ahead}")


def test_a_deep_failure_shows_the_users_line_and_its_cause(page, sc, start):
    class Uncopyable:
        __slots__ = ()
        __deepcopy__ = divmod

    def parse(n):
        nested = Uncopyable()
        for _ in range(20):
            nested = [nested]
        try:
            return copy.deepcopy(nested)
        except TypeError as error:
            raise ValueError(f"bad row {n}") from error

    job_id, [stage_id], failed = start(sc.parallelize([7], 1).map(parse).count)
    assert isinstance(failed.exception(), JobFailedError)
    for path, where in ((f"jobs/{job_id}", "#error"), (f"stages/{stage_id}", "#tasks")):
        page.goto(f"{sc.uiWebUrl}/{path}")
        assert re.fullmatch(
            r"ValueError: bad row 7 in parse at test_browser.py:\d+ raise ValueError.* from error "
            r"Caused by TypeError: .* in parse at test_browser.py:\d+ return copy.deepcopy\(nested\)",
            text_of(page, f"{where} .raised"),
        )
    explained(page, "#error a[data-why]", "frames left out")


def test_a_cancelled_job_is_cancelled_and_says_so_once(page, sc, start):
    job_id, _, job = start(sc.parallelize(range(6), 6).map(lambda n: (time.sleep(600), n)).groupByKey().count)
    page.goto(f"{sc.uiWebUrl}/jobs/{job_id}")
    page.once("dialog", lambda dialog: dialog.accept())
    page.click("text=Cancel job")
    sees(page, "#error", "cancelled")
    assert isinstance(job.exception(), JobCancelledError)
    assert text_of(page, "#error") == "The job was cancelled from the web UI."
    assert page.locator("#summary .badge, #stages .badge").all_inner_texts() == ["Cancelled", "Cancelled", "Not run"]
    menu(page, "Jobs")
    assert text_of(page, "#jobs .badge") == "Cancelled"


def test_progress_leaves_out_a_reused_shuffle_and_a_stage_that_was_never_reached_is_not_run(page, sc, start):
    grouped = sc.parallelize(range(8), 8).groupBy(abs, 2)
    grouped.count()
    job_id, *_, failed = start(grouped.map(lambda pair: (1 / 0, pair)).groupByKey(3).count)
    assert isinstance(failed.exception(), JobFailedError)
    page.goto(f"{sc.uiWebUrl}/jobs/{job_id}")
    assert page.locator("#stages .badge").all_inner_texts() == ["Skipped", "Failed", "Not run"]
    assert stat(page, "Stages") == "3 1 failed, 1 skipped, 1 not run"
    page.locator("#stages td a").last.click()
    explained(page, "text=Why did it run this way?", "was not run")

    job_id, *_ = start(grouped.map(lambda pair: (time.sleep(600), pair)).groupByKey(3).count)
    page.goto(f"{sc.uiWebUrl}/jobs/{job_id}")
    sees(page, "#stages", "Active")
    assert page.locator("#stages .badge").all_inner_texts() == ["Skipped", "Active", "Pending"]
    assert stat(page, "Tasks").startswith("0 / 5")


def test_a_refresh_that_hangs_is_owned_up_to_and_tried_again(page, sc):
    def hang_once(route):
        if hung or "emberline-version" not in route.request.headers:
            route.continue_()
        else:
            hung.append(route)

    hung = []
    page.route("**/jobs", hang_once)
    page.goto(f"{sc.uiWebUrl}/jobs")
    sees(page, "#stale", "This page is stale")
    assert text_of(page, "#top .badge:visible") == "Stale"
    sc.setJobDescription("after the hang")
    sc.range(1).count()
    sc.setJobDescription(None)
    sees(page, "#jobs", "after the hang")
    page.locator("#stale").wait_for(state="hidden")
    with contextlib.suppress(Exception):  # the page gave it up long ago
        hung[0].abort()


def test_focus_stays_on_its_link_while_the_page_refreshes(page, sc, start, stuck):
    page.goto(f"{sc.uiWebUrl}/jobs")
    page.locator("#jobs th a").last.focus()
    page.keyboard.press("Tab")
    has_focus(page, stuck)
    newer, *_ = start(sc.range(1).count)  # whose row pushes the others down
    page.wait_for_selector(f'#jobs a[href="/jobs/{newer}"]')
    page.keyboard.press("Enter")
    sees(page, "h1", f"Job {stuck}")


# History

LOST, FAILED = "history/app-20261225085939-0000", "history/app-20261225085223-0000"


def test_a_finding_leads_to_its_own_attempt_and_a_banner_to_its_own_finding(page, troubled):
    page.goto(f"{troubled}/{LOST}/doctor")
    page.click(".finding .chips >> text=Stage 2 (attempt 0)")
    assert text_of(page, "[aria-label=Attempts] [aria-current]") == "Attempt 0"
    sees(page, "#findings", "executor-lost")

    page.goto(f"{troubled}/history/two_failures/jobs")
    second = page.locator("#findings a:has-text('job-failed')").nth(1)
    title = second.locator("span").inner_text()
    second.click()
    assert text_of(page, ".finding:target h2") == title


def test_executors_of_many_cores_show_every_task(page, troubled):
    page.goto(f"{troubled}/history/many_cores/jobs")
    assert page.locator("#timeline a[data-why]").count() == 128
    explained(page, "#timeline a[data-why] >> nth=100", "Why it ran there")


def test_many_executors_are_grouped_and_none_is_left_out(page, troubled):
    page.goto(f"{troubled}/history/many_executors/storage")
    assert page.locator("#block-maps a[data-why]").count() == 120
    menu(page, "Jobs")
    assert page.locator("#timeline a[data-why]").count() == 120
    page.locator("#timeline .label a").last.click()
    sees(page, "#timeline", "Executor 118")
    assert page.locator("#timeline .label a").all_inner_texts() == [f"Executor {one}" for one in range(117, 121)]
    page.goto(f"{troubled}/history/many_executors/executors?executor=77#executor-77")
    assert "host-77" in text_of(page, "tr:target")


def test_failed_attempts_and_lost_outputs_are_counted_alike_on_every_page(page, troubled):
    for path in ("jobs", "jobs/0", "stages", "executors", "stages/0"):
        page.goto(f"{troubled}/history/lost_outputs/{path}")
        assert "3 attempts failed, 50 outputs lost" in text_of(page, "main")
        assert not re.search(r"53 (attempts )?failed", text_of(page, "main"))
    assert text_of(page, "#tasks .chips") == "All 103 Failed 3 Output lost 50 Success 50"


def test_totals_include_lost_executors_and_what_a_log_lacks_is_unknown(page, troubled):
    for path in ("jobs", "executors"):
        page.goto(f"{troubled}/history/lost_outputs/{path}")
        assert stat(page, "Executors") == "2 on 1 host; 1 lost"
        assert stat(page, "Tasks done").startswith("100 ")
    assert stat(page, "Cores").startswith("2 ")

    page.goto(f"{troubled}/history/sparse/stages/0")
    assert (stat(page, "Input"), stat(page, "Shuffle write")) == ("unknown", "0 B 0 records")
    page.goto(f"{troubled}/history/sparse/stages/1")
    assert stat(page, "Shuffle write") == "unknown"
    menu(page, "Executors")
    assert "GC" not in stat(page, "Task time")
    menu(page, "Storage")
    assert stat(page, "Cached in memory at the end").startswith("unknown")


def test_the_list_marks_failed_runs_and_notes_a_named_pipe(page, troubled):
    page.goto(troubled)
    badges = {"price-ratio": "Failed", "two_failures": "Finished, with failed jobs", "session-merge": "Finished"}
    assert {name: text_of(page, f"tr:has-text('{name}') .badge") for name in badges} == badges
    assert text_of(page, "#problems").count("is a named pipe") == 2


def test_a_filter_typed_before_the_scripts_arrive_is_applied(page, troubled):
    held = []
    page.route("**/page.js", lambda route: held.append(route))
    page.goto(troubled, wait_until="commit")
    page.fill("input[name=q]", "price")
    held[0].continue_()
    page.locator("text=session-merge").wait_for(state="detached")


def test_back_returns_to_the_same_view(page, troubled):
    page.goto(troubled)
    page.fill("input[name=q]", "price")
    page.click("#applications th >> text=Duration")
    sees(page, "th[aria-sort]", "Duration")
    page.click("text=price-ratio")
    page.click("#jobs td a")
    page.click("text=The whole message")
    page.wait_for_load_state()
    page.click("#error a[data-why]")
    sees(page, "#drawer[open]", "ZeroDivisionError")
    page.click("#drawer a:has-text('stage')")
    sees(page, "h1", "Stage 1")

    page.go_back()
    sees(page, "#drawer[open]", "ZeroDivisionError")
    page.go_back()
    page.locator("#drawer").wait_for(state="hidden")
    sees(page, "#error details[open]", "Traceback")
    assert page.url == f"{troubled}/{FAILED}/jobs/1"
    page.go_back()
    page.go_back()
    sees(page, "th[aria-sort]", "Duration")
    assert (page.input_value("input[name=q]"), page.locator("#applications tbody tr").count()) == ("price", 1)
    page.go_back()
    sees(page, "th[aria-sort]", "Started")
    assert page.input_value("input[name=q]") == "price"


@pytest.mark.parametrize(("path", "table"), [("executors", "#executors"), ("stages/2/0", "#by-executor")])
def test_a_narrow_window_hides_no_figure_of_an_executor(page, troubled, path, table):
    page.set_viewport_size({"width": 380, "height": 700})
    page.goto(f"{troubled}/{LOST}/{path}")
    edges = page.locator(f"{table} td, #top nav a").evaluate_all(
        "all => all.map(one => one.getBoundingClientRect().right)"
    )
    assert len(edges) > 20
    assert max(edges) <= 380


def test_the_keyboard_keeps_its_place_and_can_zoom(page, troubled):
    def press(selector, until):
        page.focus(selector)
        page.keyboard.press("Enter")
        page.wait_for_selector(until, state="attached")

    def shown_s():
        return float(page.get_attribute("#timeline .grid", "data-length"))

    page.goto(f"{troubled}/history/lost_outputs/stages/0")
    whole_s = shown_s()
    press("text=Zoom in", "a[href]:text('Show all')")
    has_focus(page, "Zoom in")
    assert shown_s() == pytest.approx(whole_s / 2, abs=1e-3)
    press("text=Show all", "a.off:text('Show all')")
    has_focus(page, "Show all")
    press("#tasks th >> text=Duration", "#tasks th[aria-sort=descending]")
    has_focus(page, "Duration")
    press("#tasks >> text=Next", "#tasks .pager:has-text('51')")
    has_focus(page, "Next")
    task = text_of(page, "#tasks td a")
    press("#tasks td a", "#drawer[open]")
    page.keyboard.press("Escape")
    has_focus(page, task)


def test_storage_says_what_is_in_memory_on_disk_and_evicted(page, troubled):
    page.goto(f"{troubled}/history/cached/storage")
    assert "2 in memory 1 on disk 1 evicted 1 never stored 200 B 60 B 2" in text_of(page, "#rdds")
    assert text_of(page, "#block-maps .legend") == "In memory On disk Evicted"
    assert "Moved from memory to disk to make room for a running task" in text_of(page, "#evictions")
