import asyncio
import json
import threading
from contextlib import asynccontextmanager
from functools import wraps
from io import BytesIO

import jsonschema
import pytest
from aiohttp.test_utils import TestClient, TestServer
from openapi_spec_validator import validate

from modstream import Moderator
from modstream.errors import ScorerUnavailableError
from modstream.fields import Fields
from modstream.policy import Policy
from modstream.policy.thresholds import Thresholds
from modstream.policy.words import WordList
from modstream.scoring import MAX_TEXT_CHARACTERS
from modstream_worker.http import batcher
from modstream_worker.http.access import required_key
from modstream_worker.http.app import build_app
from modstream_worker.http.schema import MAX_BODY_BYTES, MAX_FIELDS, MAX_ITEMS
from modstream_worker.settings import BatchSettings, HttpSettings, SettingsError
from modstream_worker.telemetry.health import Dependency
from tests.scorers import ScriptedScorer

POLICY = Policy(surfaces={"nickname": Thresholds(block_at=0.6)}, lists=[WordList("deny", ["蠢货"])])


def synchronously(test):
    return wraps(test)(lambda **fixtures: asyncio.run(test(**fixtures)))


class Service:
    def __init__(self, scorer, client):
        self.scorer, self.client = scorer, client

    async def post(self, body, **options):
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.last = response = await self.client.post("/v1/moderate", data=BytesIO(data), **options)
        return response.status, await response.json()

    async def while_the_model_is_busy(self, *bodies):
        """Sends the bodies in order, and lets the model go on once all have arrived."""
        release = threading.Event()
        self.scorer.before_answer = lambda: release.wait(10)
        requests = []
        for body in bodies:
            requests.append(asyncio.create_task(self.post(body)))
            await asyncio.sleep(0.1)
        release.set()
        return await asyncio.gather(*requests)


@asynccontextmanager
async def service(api_key=None):
    scorer = ScriptedScorer()
    batches = batcher.Batcher(
        Moderator(scorer, POLICY), BatchSettings(in_flight=1), MAX_TEXT_CHARACTERS
    )
    fields = Fields(["title", "blocks.*.text"], "post.id", keep=["user.id"])
    app = build_app(batches, fields, api_key, Dependency("model"))
    async with TestClient(TestServer(app, handler_cancellation=True)) as client:
        yield Service(scorer, client)


@synchronously
async def test_one_text_gets_a_verdict_with_extras_only_on_request():
    async with service() as http:
        status, plain = await http.post({"text": "\udc00蠢 货"})
        extras = {"id": 7, "mask": True, "explain": True, "echo": True}
        _, full = await http.post({"text": "\udc00蠢 货", **extras})
    assert (status, plain["action"]) == (200, "block")
    assert plain["hits"] == [{"term": "蠢货", "start": 1, "end": 4}]
    spans = [{"start": 0, "end": 4, "weight": 1.0}]
    full["time"] = plain["time"]
    assert full == plain | {"id": 7, "masked": "\udc00***", "text": "\udc00蠢 货", "spans": spans}
    assert plain.keys().isdisjoint(["id", "masked", "text", "spans"])


@synchronously
async def test_many_texts_fail_one_by_one_and_fit_the_openapi_document():
    texts = ["0.7", {"id": "c", "text": "0.7", "surface": "comment"}, {"id": "x", "text": "nan"}]
    async with service() as http:
        status, answer = await http.post({"texts": texts, "surface": "nickname", "explain": True})
        document = await (await http.client.get("/openapi.json")).json()
        assert await http.post({"texts": []}) == (200, {"results": []})
    assert status == 200
    assert [result.get("action") for result in answer["results"]] == ["block", "review", None]
    assert answer["results"][2] == {
        "id": "x",
        "cause": "model_failed",
        "error": "the model failed on this text",
    }
    validate(document)
    success = document["paths"]["/v1/moderate"]["post"]["responses"]["200"]
    jsonschema.validate(answer, success["content"]["application/json"]["schema"] | document)


@synchronously
async def test_several_fields_get_one_verdict_that_names_the_field():
    post = {"post": {"id": 9}, "user": {"id": 7}, "title": "0.1", "blocks": [{}, {"text": "0.7"}]}
    async with service() as http:
        _, named = await http.post({"text": {"title": "蠢货", "body": "0.1"}, "mask": True})
        _, whole = await http.post({"record": post})
        _, many = await http.post({"records": [post, "0.9"], "surface": "nickname"})
    assert [(r["action"], r["field"]) for r in named["reasons"]] == [("block", "title")]
    assert named["masked"] == {"title": "**", "body": "0.1"}
    assert [(r["action"], r["field"]) for r in whole["reasons"]] == [("review", "blocks.1.text")]
    assert (whole["id"], whole["kept"]) == (9, {"user.id": 7})
    first, second = many["results"]
    assert (first["action"], first["kept"], second["cause"]) == (
        "block",
        {"user.id": 7},
        "wrong_type",
    )


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (b"{", 400, "not JSON"),
        (b'{"text": "\xff"}', 400, "not UTF-8"),
        (b"[" * 100_000, 400, "nested too deeply"),
        ({}, 400, "send one of"),
        ({"text": "a", "texts": ["b"]}, 400, "send one of"),
        ({"record": {"text": "a"}}, 400, "title, blocks.*.text is missing"),
        ({"text": {"title": ["a"]}}, 400, "text is not a string"),
        ({"text": "a", "surface": ["b"]}, 400, "surface is not a string"),
        ({"text": {"x" * 101: "a"}}, 413, "field's name"),
        ({"record": {"blocks": [{"text": ""}] * (MAX_FIELDS + 1)}}, 413, "fields"),
        ({"text": 5}, 400, "text is not a string"),
        ({"texts": "a"}, 400, "$.texts"),
        ({"text": "nan"}, 422, "model failed"),
        ({"text": "x" * (MAX_TEXT_CHARACTERS + 1)}, 413, "characters"),
        ({"texts": ["x"] * (MAX_ITEMS + 1)}, 413, "texts"),
        (b" " * (MAX_BODY_BYTES + 1), 413, "bytes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@synchronously
async def test_a_bad_request_names_its_cause(body, status, cause):
    async with service() as http:
        answered, answer = await http.post(body)
    assert answered == status
    assert cause in answer["error"]


@synchronously
async def test_waiting_requests_share_a_batch_and_get_their_own_answers():
    bodies = {"text": "0.1"}, {"text": "0.2"}, {"texts": ["0.3", "0.4"]}, {"text": "0.5"}
    async with service() as http:
        answers = await http.while_the_model_is_busy(*bodies, {"text": "0.6", "explain": True})
    assert http.scorer.calls == [["0.1"], ["0.2", "0.3", "0.4", "0.5"], ["0.6"]]
    scores = [[each["score"] for each in body.get("results", [body])] for _, body in answers]
    assert scores == [[0.1], [0.2], [0.3, 0.4], [0.5], [0.6]]


@synchronously
async def test_overload_gets_429_and_passes(monkeypatch):
    monkeypatch.setattr(batcher, "MAX_WAITING_COST", (100, 100, 100))
    async with service() as http:
        answers = await http.while_the_model_is_busy(*({"text": c * 100} for c in "abc"))
        assert [status for status, _ in answers] == [200, 200, 429]
        assert (await http.post({"text": "d"}))[0] == 200


@synchronously
async def test_long_requests_fill_only_their_own_lane_by_their_cost_once_folded(monkeypatch):
    monkeypatch.setattr(batcher, "MAX_WAITING_COST", (100, 100, 100))
    release = threading.Event()
    async with service() as http:
        http.scorer.before_answer = lambda: "㍿" in http.scorer.calls[-1][0] and release.wait(30)
        bodies = [{"text": f"{number}" + "㍿" * 16_000} for number in range(3)]
        long = [asyncio.create_task(http.post(body)) for body in bodies]
        assert (await next(asyncio.as_completed(long)))[0] == 429
        assert (await http.post({"text": "x" * 16_000}))[0] == 200
        assert (await http.post({"text": "x" * (MAX_TEXT_CHARACTERS + 1)}))[0] == 413
        assert sum(task.done() for task in long) == 1
        release.set()
        assert sorted(status for status, _ in await asyncio.gather(*long)) == [200, 200, 429]


@synchronously
async def test_a_waiting_request_whose_client_left_is_never_scored():
    release = threading.Event()
    async with service() as http:
        http.scorer.before_answer = lambda: release.wait(30)
        first = asyncio.create_task(http.post({"text": "first"}))
        while not http.scorer.calls:
            await asyncio.sleep(0.01)
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(http.post({"text": "gone"}), 0.3)
        await http.client.get("/healthz")
        release.set()
        await asyncio.gather(first, http.post({"text": "last"}))
    assert http.scorer.calls == [["first"], ["last"]]


@pytest.mark.parametrize(("error", "status"), [(ScorerUnavailableError, 503), (RuntimeError, 500)])
@synchronously
async def test_a_model_that_is_down_gives_an_error_and_no_verdict(error, status):
    def fail():
        raise error

    async with service() as http:
        http.scorer.before_answer = fail
        answered, answer = await http.post({"text": "a"})
        assert (answered, list(answer)) == (status, ["error"])
        assert ("Retry-After" in http.last.headers) == (status == 503)
        http.scorer.before_answer = lambda: None
        assert (await http.post({"text": "a"}))[0] == 200


@synchronously
async def test_the_key_guards_moderation_but_not_the_probes():
    async with service("right") as http:
        statuses = [
            (await http.post({"text": "a"}, headers={"Authorization": value}))[0]
            for value in ("", "Bearer wrong", "Bearer 错", "right", "Bearer right")
        ]
        assert (await http.client.get("/healthz")).status == 200
        assert (await http.client.get("/v1/surfaces")).status == 401
    assert statuses == [401, 401, 401, 401, 200]


def test_only_loopback_goes_without_a_key(tmp_path):
    for host in ("127.0.0.1", "::1", "localhost"):
        assert required_key(HttpSettings(host=host)) is None
    for host in ("0.0.0.0", "::", "", "moderation.example"):
        with pytest.raises(SettingsError, match="needs MODSTREAM_HTTP__API_KEY"):
            required_key(HttpSettings(host=host))
    assert required_key(HttpSettings(host="0.0.0.0", allow_anonymous=True)) is None
    key_file = tmp_path / "key"
    key_file.write_text("secret\n")
    assert required_key(HttpSettings(host="0.0.0.0", api_key_file=key_file)) == "secret"
    key_file.write_text("\n")
    with pytest.raises(SettingsError, match="blank"):
        required_key(HttpSettings(api_key_file=key_file))
