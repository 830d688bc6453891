import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from modstream import Failure, Fields, Item, Moderator, ModstreamError
from modstream.json_codec import from_json, to_json
from tests.scorers import ScriptedScorer

POST = Fields(["title", "blocks.*.text"], keep=["user.id", "tags.*"])
KEYS = st.sampled_from(["title", "blocks", "text", "id", "surface", "user", "$oid"])
DOCUMENTS = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner),
    max_leaves=8,
)


def test_each_text_is_named_by_its_actual_path():
    blocks = [{"image": "a.png"}, {"text": "b"}, {"text": None}]
    document = {"id": 5, "title": "a", "blocks": blocks, "user": {"id": 7}, "tags": ["x"]}
    kept = {"user.id": 7, "tags.0": "x"}
    assert POST.read(document) == Item({"title": "a", "blocks.1.text": "b"}, 5, None, kept)


def test_a_lone_element_in_place_of_a_list_is_still_read():
    assert POST.read({"blocks": {"text": "b"}}).text == {"blocks.text": "b"}


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        ({"blocks": []}, "no_text"),
        ({"title": "a", "blocks": [{"text": 5}]}, "wrong_type"),
        ({"title": "a", "id": True}, "wrong_type"),
        ({"title": "a", "id": {"name": "x"}}, "wrong_type"),
        ({"title": "a", "surface": 1.5}, "wrong_type"),
    ],
)
def test_a_bad_document_fails_with_its_cause(document, cause):
    failure = POST.read(document)
    assert (failure.cause, failure.id) == (cause, None)


def test_mongodb_ids_are_unwrapped_and_python_callers_meet_the_same_checks():
    assert Item("a", {"$oid": "5f1"}).id == "5f1"
    with pytest.raises(ModstreamError, match="the id is not a string or an integer"):
        Item("a", True)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(DOCUMENTS)
def test_any_document_is_a_failure_or_an_item_of_strings(document):
    item = POST.read(document)
    assert type(item.id) in (str, int, type(None))
    assert isinstance(item, Failure) or {type(text) for text in item.texts} == {str}


def test_one_verdict_covers_all_fields_and_names_them():
    item = Item({"title": "0.6", "body": "0.95", "tag": "0.1"}, "p", 3, {"user.id": 7})
    verdict = Moderator(ScriptedScorer()).moderate(item, explain=True)
    assert (verdict.id, verdict.surface, verdict.kept) == ("p", 3, {"user.id": 7})
    assert (verdict.action, verdict.score) == ("block", 0.95)
    assert [(r.field, r.action) for r in verdict.reasons] == [
        ("body", "block"),
        ("title", "review"),
    ]
    assert [span.field for span in verdict.spans] == ["title", "body", "tag"]


def test_one_failed_field_fails_its_item_alone():
    moderator = Moderator(ScriptedScorer(), max_characters=8)
    items = [Item({"a": "nan", "b": "0.1"}, 1), Item({"a": "12345", "b": "6789"}, 2), "0.95"]
    failed, too_long, blocked = moderator.moderate_many(items)
    assert (failed.cause, too_long.cause, blocked.action) == ("model_failed", "too_long", "block")


def test_numbers_that_json_cannot_hold_become_null():
    assert to_json(from_json(b'["\\ud83d", NaN, 1e999]')) == b'["\\ud83d",null,null]'
