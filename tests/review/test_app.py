"""Who gets in, and what the API refuses."""

import asyncio
import base64
import io
from contextlib import closing

import bcrypt
import pytest
from aiohttp.test_utils import TestClient, TestServer

from modstream_worker.cli import main
from modstream_worker.review.access import Access
from modstream_worker.review.app import build_app
from modstream_worker.review.database import Database
from modstream_worker.review.evidence import Explainer
from modstream_worker.review.queue import Queue
from modstream_worker.settings import ReviewSettings, Settings
from tests.review.support import add, arrival

PASS = {"item": 1, "action": "pass"}


@pytest.fixture
def console(tmp_path):
    """Takes the console's settings, and gives a function that makes one request."""
    with closing(Database(f"sqlite:///{tmp_path / 'review.db'}")) as database:
        add(database, arrival(1))

        def configured(**settings):
            access = Access(ReviewSettings(**settings))

            async def request(path, **options):
                app = build_app(database, Queue(database), Explainer(Settings()), access)
                async with TestClient(TestServer(app)) as client:
                    method = "POST" if {"json", "data"} & options.keys() else "GET"
                    response = await client.request(method, path, **options)
                    response.body = await response.text()
                    return response

            return lambda path="/v1/decisions", **options: asyncio.run(request(path, **options))

        yield configured


def login(name, password):
    return {"Authorization": "Basic " + base64.b64encode(f"{name}:{password}".encode()).decode()}


def test_a_password_names_the_reviewer_until_the_file_drops_them(
    console, tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr("sys.stdin", io.StringIO("芝麻开门: open\n"))
    assert main(["review", "--hash-password", "小王"]) == 0
    file = tmp_path / "reviewers"
    other = f"bo:{bcrypt.hashpw(b'another one', bcrypt.gensalt(4)).decode()}\n"
    file.write_text(f"# day shift\n{other}{capsys.readouterr().out}", "utf-8")
    ask, right = console(host="0.0.0.0", reviewers_file=file), login("小王", "芝麻开门: open")

    strangers = [
        {},
        login("bo", "芝麻开门: open"),
        login("eve", "another one"),
        login("bo", "x" * 99),
    ]
    for headers in [*strangers, {"Authorization": "Basic !"}]:
        for path in ("/", "/v1/queue", "/v1/exports/sample.csv"):
            refusal = ask(path, headers=headers)
            assert (refusal.status, refusal.headers["WWW-Authenticate"][:5]) == (401, "Basic")
    assert ask(json=PASS, headers=right).status == 200
    assert '"reviewer":"小王"' in ask(headers=right).body
    assert ask(json=PASS, headers=login("bo", "another one")).status == 409
    file.write_text(other)
    assert ask(headers=right).status == 401


def test_a_proxys_header_is_believed_only_from_the_proxy(console):
    named = {"X-User": "ann"}
    ask = console(host="0.0.0.0", proxy_header="X-User")
    assert '"reviewer":"ann"' in ask("/v1/backlog", headers=named).body
    assert ask().status == 403
    assert ask(headers=[("X-User", "eve"), ("X-User", "ann")]).status == 403
    assert console(proxy_header="X-User", trusted_proxies="10.0.0.0/8")(headers=named).status == 403


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"HOST": "0.0.0.0"}, "listening on 0.0.0.0 needs MODSTREAM_REVIEW__REVIEWERS"),
        ({"REVIEWERS": "ann:hunter2"}, "entry 1 is not name:bcrypt-hash"),
        ({"REVIEWERS": "# nobody"}, "names nobody"),
        ({"REVIEWERS": "ann:hunter2", "PROXY_HEADER": "X-User"}, "set only one of"),
        ({"TRUSTED_PROXIES": "the proxy"}, "expected addresses or networks"),
    ],
)
def test_unsafe_settings_are_refused_at_start(variables, cause, monkeypatch, capsys):
    for name, value in variables.items():
        monkeypatch.setenv(f"MODSTREAM_REVIEW__{name}", value)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    assert main(["review"]) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert cause in line
    assert "hunter2" not in line


@pytest.mark.parametrize(
    "headers",
    [
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
        {"Origin": "https://other.example"},
        {"Origin": "null"},
        {"Origin": "http://["},
        {"Host": "other.example", "Origin": "http://other.example"},  # its name for loopback
    ],
)
def test_another_site_can_neither_decide_nor_read(console, headers):
    ask = console()
    assert ask(json=PASS, headers=headers).status == 403
    assert ask("/v1/queue", headers=headers).status == 403
    assert ask().body == '{"items":[]}'
    assert "frame-ancestors 'none'" in ask("/").headers["Content-Security-Policy"]


@pytest.mark.parametrize(
    ("path", "options", "status", "cause"),
    [
        ("/v1/decisions", {"data": '{"item": 1, "action": "pass"}'}, 415, "application/json"),
        ("/v1/decisions", {"json": PASS | {"action": "review"}}, 400, "$.action"),
        ("/v1/decisions", {"json": PASS | {"item": 2**70}}, 400, "$.item"),
        ("/v1/decisions", {"json": PASS | {"note": "x" * 1001}}, 400, "$.note"),
        ("/v1/decisions", {"json": PASS | {"note": "x" * 100_000}}, 413, "bytes"),
        ("/v1/decisions", {"json": PASS | {"item": 2}}, 404, "no item 2"),
        ("/v1/decisions", {"json": []}, 400, "object"),
        ("/v1/queue?limit=1000", {}, 400, "$.limit"),
        ("/v1/queue?categry=ads", {}, 400, "categry"),
        ("/v1/accuracy?days=nan", {}, 400, "$.days"),
        ("/v1/items/1/evidence", {}, 503, "model is unavailable"),
    ],
)
def test_a_request_that_cannot_be_served_is_told_why(console, path, options, status, cause):
    response = console()(path, **options)
    assert response.status == status
    assert cause in response.body
