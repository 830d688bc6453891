"""Events written after Debezium's documentation; the integration tests have real ones."""

import json

import pytest

from modstream import Item
from modstream.failure import Cause
from modstream_worker.decoders import Decoder, Skip
from modstream_worker.settings import InputSettings
from tests.records import record

ROW = {"id": 7, "text": "hi"}


def decode(event, **options):
    decoder = Decoder(InputSettings(envelope="debezium", **options))
    return decoder.decode(record(json.dumps(event).encode()))


@pytest.mark.parametrize(
    ("op", "before", "after", "expected"),
    [
        ("r", None, ROW, Item("hi", 7)),
        ("u", None, ROW, Item("hi", 7)),
        ("u", {"id": 7, "text": None}, ROW, Item("hi", 7)),
        ("u", ROW, ROW | {"surface": "bio"}, Item("hi", 7, "bio")),
        ("u", ROW, ROW | {"likes": 1}, Skip.UNCHANGED),
        ("u", {"id": 7}, {"id": 7, "likes": 1}, Skip.UNCHANGED),
        ("u", None, ROW | {"text": "__debezium_unavailable_value"}, Skip.UNCHANGED),
        ("t", None, None, Skip.NO_ROW),
    ],
)
def test_a_change_needs_a_verdict_unless_it_is_known_to_leave_the_text_alone(
    op, before, after, expected
):
    assert decode({"op": op, "before": before, "after": after}) == expected


def test_mongodbs_documents_are_read_from_their_json_text():
    after = json.dumps({"_id": {"$oid": "65a1"}, "text": "hi"})
    assert decode({"op": "c", "after": after}, id_field="_id") == Item("hi", "65a1")


@pytest.mark.parametrize("event", [ROW, [], {"op": "x", "after": ROW}, {"op": "c", "after": None}])
def test_anything_else_is_a_dead_letter(event):
    assert decode(event).cause == Cause.WRONG_TYPE
