"""Drives every page in Chromium, from history and while an application runs."""

import threading
import time

import pytest

from emberline import SparkConf, SparkContext
from emberline.errors import JobCancelledError
from tests.browser import chromium
from tests.waiting import wait_until

pytestmark = pytest.mark.browser


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    """A page that may raise no script error, break no security policy and fetch nothing from elsewhere."""
    page, faults = browser.new_page(color_scheme="light"), []
    page.set_default_timeout(60_000)
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda line: line.type == "error" and "net::" not in line.text and faults.append(line.text))
    page.on("request", lambda request: request.url.startswith("http://127.0.0.1:") or faults.append(request.url))
    yield page
    page.close()
    assert faults == []


@pytest.fixture
def sc():
    with SparkContext("local[2]", "watched", conf=SparkConf().set("spark.ui.port", "0")) as context:
        yield context


def sees(page, selector, text):
    page.locator(selector, has_text=text).first.wait_for()


def menu(page, name):
    page.click(f"#top nav >> text={name}")
    sees(page, "#top [aria-current]", name)


def explained(page, link, text):
    page.locator(link).first.click()
    sees(page, "#drawer[open]", text)
    page.keyboard.press("Escape")


def tour(page):
    """Every page of a run whose job 1 reads a cached RDD."""
    page.click('#jobs a[href$="/jobs/1"]')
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
    sees(page, "#blocks", "Executor")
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


def test_every_page_live(page, sc):
    numbers = sc.parallelize(range(1000), 4).map(lambda n: n * n).cache()
    numbers.count()
    numbers.sum()
    page.goto(sc.uiWebUrl)
    tour(page)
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


def test_a_job_appears_explains_its_waiting_tasks_and_is_cancelled(page, sc):
    errors = []

    def run_for_ever():
        try:
            sc.parallelize(range(6), 6).foreach(lambda _: time.sleep(600))
        except JobCancelledError as error:
            errors.append(error)

    page.goto(sc.uiWebUrl)
    sees(page, "#jobs", "No job has run yet")
    threading.Thread(target=run_for_ever, daemon=True).start()
    sees(page, "#jobs", "Running")
    page.goto(f"{sc.uiWebUrl}/stages/0")
    sees(page, "#pending", "executors are busy")
    page.click("#summary >> text=job 0")
    page.once("dialog", lambda dialog: dialog.accept())
    page.click("text=Cancel job")
    sees(page, "#error", "cancelled")
    assert "web UI" in str(wait_until(lambda: errors)[0])
    sc.stop()
    sees(page, "#ended", "has ended")
