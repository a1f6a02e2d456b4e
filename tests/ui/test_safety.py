import socket
from urllib.parse import quote, quote_plus

import pytest

from emberline.errors import SettingError
from emberline.events import values
from emberline.ui.address import listen
from tests.ui.crawling import crawl
from tests.ui.scripts import Script
from tests.ui.servers import live

TOKEN = "correct-horse-battery"
MARKUP = """<i id="x">'&"""


def running():
    script = Script()
    script.begin(0, script.stage(0))
    return script


@pytest.fixture(scope="module")
def client():
    with live(running(), {"spark.emberline.ui.allowedHosts": "proxy.example"}) as client:
        yield client


def test_any_address_but_loopback_is_refused_without_a_token(monkeypatch):
    monkeypatch.setattr(socket, "create_server", lambda *_, **__: pytest.fail("it must not listen"))
    with pytest.raises(SettingError, match=r"needs a token\. Set THE_OPTION"):
        listen("0.0.0.0", 0, None, token_option="THE_OPTION")
    with pytest.raises(SettingError, match="too easy to guess"):
        listen("0.0.0.0", 0, "1234", token_option="THE_OPTION")


@pytest.mark.parametrize("path", ["/jobs", "/api/v1/version", "/static/page.js"])
def test_only_known_host_names_are_answered(client, path):
    for host in ("localhost:9", "127.0.0.1", "[::1]:4040", "PROXY.example"):
        assert client.get(path, headers={"Host": host}).status_code == 200
    for host in ("other.example", "localhost.other.example", "127.0.0.1.other.example", "192.0.2.1", "a@localhost"):
        assert client.get(path, headers={"Host": host}).status_code == 400


def test_a_token_is_needed_everywhere_once_it_is_set():
    with live(running(), {"spark.emberline.ui.token": TOKEN}) as client:
        for path in ("/", "/api/v1/version", "/static/page.js", "/jobs?token=wrong", "/jobs?token=é"):
            assert client.get(path).status_code == 401
        assert client.get("/api/v1/version", headers={"Authorization": f"Bearer {TOKEN}"}).status_code == 200
        assert client.get(f"/api/v1/version?token={TOKEN}").status_code == 200
        signed_in = client.get(f"/stages?token={TOKEN}&status=ACTIVE")
        assert signed_in.headers["location"] == "/stages?status=ACTIVE"
        assert TOKEN not in signed_in.headers["set-cookie"]
        assert client.get("/stages").status_code == 200


def test_a_token_is_taken_pasted_or_encoded():
    token = "one+two=three&four%41"
    with live(running(), {"spark.emberline.ui.token": token}) as client:
        for given in (token, quote(token), quote_plus(token)):
            assert (
                client.get(f"/stages?pool=a&token={given}&status=ACTIVE")
                .headers["location"]
                .endswith("?pool=a&status=ACTIVE")
            )
        client.cookies.clear()
        assert client.get("/stages?token=one+two=three").status_code == 401


@pytest.mark.parametrize("kind", ["job", "stage"])
def test_cancelling_needs_a_post_from_the_same_origin(client, kind):
    cancel, path = getattr(client.controls, f"cancel_{kind}"), f"/{kind}s/0/cancel"
    assert client.get(path).status_code == 405
    for headers in ({}, {"Origin": "null"}, {"Origin": "http://other.example"}, {"Origin": "http://127.0.0.1:9"}):
        assert client.post(path, headers=headers).status_code == 403
    cancel.assert_not_called()
    assert client.post(path, headers={"Origin": str(client.base_url).rstrip("/")}).status_code == 303
    cancel.assert_called_once_with(0)


def test_cancelling_and_thread_dumps_can_be_switched_off():
    with live(running(), {"spark.ui.killEnabled": "false", "spark.ui.threadDumpsEnabled": "false"}) as client:
        assert "Cancel job" not in client.get("/jobs/0").text
        assert client.post("/jobs/0/cancel", headers={"Origin": str(client.base_url).rstrip("/")}).status_code == 403
        assert client.get("/executors/1/threads").status_code == 403
        assert client.controls.method_calls == []


def test_pages_may_load_nothing_from_elsewhere(client):
    assert "default-src 'none'; script-src 'self'" in client.get("/jobs").headers["content-security-policy"]


def test_text_from_jobs_stays_text_and_secrets_stay_hidden_on_every_page():
    settings = {MARKUP: MARKUP, "spark.db.password": "hunter2", "spark.db.url": "db://me:hunter2@db.example/x"}
    script = Script(MARKUP, settings, host=MARKUP)
    stage = script.stage(0, cached=True, file=MARKUP, rdd_name=f"{MARKUP} s3://me:hunter2@bucket/x")
    names = ("spark.job.description", "spark.jobGroup.id", "spark.scheduler.pool")
    script.begin(0, stage, properties=dict.fromkeys(names, MARKUP))
    script.block("rdd_0_0")
    script.block("rdd_0_0", memory=0, cause="evicted", evicted_by=MARKUP)
    error = f"{MARKUP} at https://example.org/?token=hunter2"
    script.finish(script.launch(stage, 0), values.ExceptionFailure(MARKUP, error, error))
    script.end(0, stage, error)
    with live(script, {"spark.redaction.regex": "password"}) as client:
        client.controls.thread_dump.return_value = MARKUP
        pages = crawl(client, "/jobs")
        data = [client.get(f"/api/v1/applications/app-1/{path}").text for path in ("environment", "stages/0/0")]
    assert "hunter2" not in "".join([*data, pages.pop("/jobs/0/trace.json")])
    assert {"/tasks/0", "/blocks/rdd_0_0", "/environment", "/doctor", "/executors/1/threads"} <= pages.keys()
    assert "&lt;i id=&#34;x&#34;&gt;" in pages["/jobs/0"]
    assert [path for path, text in pages.items() if "<i id=" in text or "hunter2" in text] == []
