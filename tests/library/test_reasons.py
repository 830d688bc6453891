from dataclasses import replace

import pytest

from modstream import Moderator
from modstream.policy import Policy
from modstream.policy.thresholds import Thresholds
from modstream.scoring import NEVER, Category, ModelInfo
from modstream.text.quotes import own_words
from tests.scorers import BINARY, ScriptedScorer

NAMES = ("abuse", "ads", "self_harm")
MODEL = replace(
    BINARY,
    task="multi-label",
    labels=NAMES,
    sensitive=NAMES,
    categories={"ads": Category(0.7, NEVER), "self_harm": Category(0.3, NEVER, review_only=True)},
)


def reasons(text, thresholds=None):
    verdict = Moderator(ScriptedScorer(MODEL), Policy(thresholds)).moderate(text)
    assert verdict.action == (verdict.reasons[0].action if verdict.reasons else "pass")
    return verdict.label, [(r.category, r.action, r.threshold) for r in verdict.reasons]


def test_each_category_has_its_own_thresholds_and_the_severest_comes_first():
    assert reasons("0.4 0.6 0.2") == ("normal", [])
    assert reasons("0.1 0.1 0.3") == ("sensitive", [("self_harm", "review", 0.3)])
    assert reasons("0.9 1.0 0.1")[1] == [("abuse", "block", 0.9), ("ads", "review", 0.7)]


def test_only_a_policy_that_names_self_harm_can_block_it():
    general = reasons("0.1 0.9 1.0", Thresholds(block_at=0.8))[1]
    assert general == [("ads", "block", 0.8), ("self_harm", "review", 0.3)]
    named = Thresholds(categories={"self_harm": Thresholds(block_at=0.8)})
    assert reasons("0.1 0.1 1.0", named)[1] == [("self_harm", "block", 0.8)]


def test_never_survives_the_trip_through_triton():
    assert b'"block_at":null' in MODEL.to_json()
    assert ModelInfo.from_json(MODEL.to_json()) == MODEL


@pytest.mark.parametrize(
    "text",
    [
        "回复@0.99:说得对",
        "说得对//@某人:0.99",
        "[quote]0.99[/quote]说得对",
        "<blockquote>0.99</blockquote>说得对",
        "> 0.99\n说得对",
    ],
)
def test_harm_in_other_peoples_words_is_only_reviewed(text):
    [reason] = Moderator(ScriptedScorer()).moderate(text).reasons
    assert (reason.action, reason.quoted) == ("review", True)


@pytest.mark.parametrize("text", ["回复@某人:0.99", "[quote]说得对[/quote]0.99", "[quote]0.99"])
def test_a_quotation_does_not_shield_the_writers_own_words(text):
    assert Moderator(ScriptedScorer()).moderate(text).action == "block"


def test_a_mention_is_left_out_and_an_address_is_not():
    assert own_words("@小废物 a@example.com").strip() == "a@example.com"
