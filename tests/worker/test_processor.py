"""What goes to which topic, and in what shape. Run this module to rewrite the published schema."""

import json
from pathlib import Path

import jsonschema
import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from modstream import Moderator, Verdict
from modstream.policy import load_policy
from modstream_worker.decoders import Decoder
from modstream_worker.kafka.topics import Topic
from modstream_worker.settings import Settings
from modstream_worker.stream.processor import Processor
from modstream_worker.stream.routing import Router
from tests.records import record
from tests.scorers import BINARY, ScriptedScorer

SCHEMA = Path(__file__).parents[2] / "docs" / "verdict.schema.json"
POLICY = """
[[lists]]
kind = "deny"
category = "ads"
file = "ads.txt"

[[lists]]
kind = "review"
category = "self_harm"
file = "self_harm.txt"
"""


def schema_of_the_code():
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return dialect | msgspec.json.schema(Verdict)


@pytest.fixture(scope="module")
def publish(tmp_path_factory):
    """Gives the values written to each topic for one post."""
    folder = tmp_path_factory.mktemp("policy")
    files = {"policy.toml": POLICY, "ads.txt": "刷单", "self_harm.txt": "不想活"}
    for name, content in files.items():
        (folder / name).write_text(content, encoding="utf-8")
    moderator = Moderator(ScriptedScorer(), load_policy(folder / "policy.toml", BINARY))
    options = Settings(
        kafka={"block_topic": "blocks", "category_topics": "self_harm=care,ads=blocks"},
        input={"text_field": "title,blocks.*"},
        output={"keep": "user.id,tags.*,extra", "text": True, "masked": True, "explain": True},
    )
    decoder = Decoder(options.input, options.output.kept_paths)
    validator = jsonschema.Draft202012Validator(json.loads(SCHEMA.read_text(encoding="utf-8")))

    def run(post, max_bytes=100_000):
        topics = {name: Topic(name, 1, max_bytes) for name in options.kafka.written_topics}
        processor = Processor(decoder, moderator, Router(options.kafka, topics), options.output)
        outputs = processor.process([record(json.dumps(post).encode())])
        written = {}
        for topic, _, [message] in processor.parcels(outputs):
            assert topic.fits(message)
            written[topic.name] = verdict = json.loads(message[1] or "null")
            if topic.name != "texts.dead":
                validator.validate(verdict)
        return written

    return run


def test_the_published_schema_is_the_codes():
    assert json.loads(SCHEMA.read_text(encoding="utf-8")) == schema_of_the_code()


@pytest.mark.parametrize(
    ("title", "topics"),
    [
        ("你好", {"verdicts"}),
        ("不想活", {"verdicts", "care"}),
        ("刷单", {"blocks"}),
        ("0.95 刷单，不想活", {"blocks", "care"}),
    ],
)
def test_a_verdict_goes_once_to_its_actions_topic_and_to_each_of_its_categories(
    publish, title, topics
):
    written = publish({"title": title, "blocks": ["好"], "user": {"id": 7, "name": "private"}})
    assert written.keys() == topics
    assert all(verdict["kept"] == {"user.id": 7} for verdict in written.values())


@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(*[st.integers(0, 300)] * 2, *[st.integers(0, 5000)] * 2)
def test_no_padding_evades_a_block_or_hides_whom_it_concerns(publish, fields, tags, extra, surface):
    post = {
        "title": "不想活",
        "blocks": ["刷单"] * (fields + 1),
        "surface": "s" * surface,
        "user": {"id": 1234567890},
        "tags": [0] * tags,
        "extra": "x" * extra,
    }
    written = publish(post, max_bytes=2048)
    assert written.keys() == {"blocks", "care"}
    for verdict in written.values():
        assert verdict["action"] == verdict["reasons"][0]["action"] == "block"
        assert verdict["kept"]["user.id"] == 1234567890
        assert ("text" in verdict) != verdict.get("truncated", False)


def test_a_route_for_an_unknown_category_is_warned_of(caplog):
    options = Settings(kafka={"category_topics": "selfharm=care,sensitive=care"})
    topics = {name: Topic(name, 1, 2048) for name in options.kafka.written_topics}
    router = Router(options.kafka, topics)
    Processor(Decoder(options.input), Moderator(ScriptedScorer()), router, options.output)
    assert [message.split()[-1] for message in caplog.messages] == ["selfharm"]


def test_truncation_keeps_a_reason_for_each_category(publish):
    verdict = publish({"blocks": ["刷单"] * 2000 + ["不想活"]}, max_bytes=4096)["care"]
    assert [reason["category"] for reason in verdict["reasons"]] == ["ads", "self_harm"]


def test_a_kept_value_too_deep_for_readers_is_left_out(publish):
    nested = json.loads("[" * 200 + "]" * 200)
    verdict = publish({"title": "刷单", "user": {"id": 7}, "extra": nested})["blocks"]
    assert (verdict["kept"], verdict["truncated"]) == ({"user.id": 7}, True)


def test_an_id_that_leaves_no_room_makes_a_dead_letter(publish):
    assert publish({"id": "x" * 5000, "title": "刷单"}, max_bytes=2048).keys() == {"texts.dead"}


if __name__ == "__main__":
    SCHEMA.write_text(json.dumps(schema_of_the_code(), indent=2) + "\n", encoding="utf-8")
