"""Confluent's serializers, real Kafka, and Apicurio's registry."""

import pytest

from harness.rig import Rig
from harness.serializers import FORMATS, serializer
from harness.waiting import eventually
from modstream import Item, Moderator
from modstream_worker.stack.registry import Registry
from modstream_worker.stream.dead_letters import DeadLetter

HARMLESS, INSULT = "今天天气不错", "你就是个蠢货"


@pytest.fixture(scope="module")
def registry():
    with Registry() as server:
        yield server


@pytest.fixture
def rig(kafka, triton, registry):
    settings = {"input__registry__url": registry.url, "input__text_field": "title,body"}
    with Rig(kafka, 1, triton__url=triton.address, **settings) as rig:
        yield rig


@pytest.mark.parametrize("format", FORMATS)
def test_records_across_a_schema_change_get_the_verdicts_of_their_plain_texts(
    rig, registry, format
):
    old = serializer(format, registry.url, rig.input, ["body"])
    new = serializer(format, registry.url, rig.input, ["body", "title"])
    posts = [
        (old, {"body": HARMLESS}),
        (new, {"title": INSULT, "body": HARMLESS}),
        (old, {"body": INSULT}),
    ]
    values = [write({"id": 2**60 + n, **texts}) for n, (write, texts) in enumerate(posts)]
    unknown_schema = b"\0\0\1\0\0" + values[0][5:]
    rig.send(*values, unknown_schema, values[0][:-2], b'{"body": "plain"}')
    rig.worker(input__format=format)
    rig.wait_until_committed()

    plain = Moderator().moderate_many([Item(texts) for _, texts in posts])
    assert [verdict.action == "pass" for verdict in plain] == [True, False, False]
    for number, (verdict, expected) in enumerate(zip(rig.verdicts(), plain, strict=True)):
        assert (verdict["id"], verdict["action"]) == (2**60 + number, expected.action)
        assert verdict["score"] == pytest.approx(expected.score, abs=0.01)
        assert [r["field"] for r in verdict["reasons"]] == [r.field for r in expected.reasons]
    letters = [DeadLetter.read(record).reason for record in rig.read(rig.dead)]
    assert letters == ["unknown_schema", "undecodable", "undecodable"]


def test_an_outage_pauses_at_the_first_new_schema_and_makes_no_dead_letter(rig, registry):
    known = serializer("avro", registry.url, rig.input, ["body"])({"id": 1, "body": HARMLESS})
    new = serializer("avro", registry.url, rig.input, ["title"])({"id": 2, "title": INSULT})
    worker = rig.worker(input__format="avro", input__registry__timeout_seconds=0.5)
    rig.send(known)
    rig.wait_until_committed()

    registry.pause()
    try:
        rig.send(known)
        rig.wait_until_committed()
        rig.send(new, known)
        eventually(lambda: worker.metric("dependency_errors_total", dependency="registry") >= 2)
        assert rig.lag() == 2
        assert worker.passes("healthz")
    finally:
        registry.resume()
    rig.wait_until_committed()
    assert [verdict["id"] for verdict in rig.verdicts()] == [1, 1, 2, 1]
    assert rig.read(rig.dead) == []
