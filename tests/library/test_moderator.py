import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from modstream import Moderator, ModstreamError
from modstream.cache import MemoryCache, text_keys
from modstream.errors import ScorerUnavailableError
from modstream.json_codec import from_json, to_json
from modstream.scoring import MAX_TEXT_CHARACTERS
from tests.scorers import BINARY, ScriptedScorer

OTHER = replace(BINARY, digest="b" * 32)


@pytest.fixture
def scorer():
    return ScriptedScorer()


@pytest.fixture
def moderator(scorer):
    return Moderator(scorer)


def test_verdict_json_has_the_public_fields_and_no_text(moderator):
    verdict = json.loads(to_json(moderator.moderate("0.97")))
    assert abs(datetime.fromisoformat(verdict.pop("time")) - datetime.now(UTC)).total_seconds() < 60
    reason = {"kind": "model", "category": "sensitive", "action": "block"}
    assert verdict == {
        "reasons": [reason | {"score": 0.97, "threshold": 0.9}],
        "label": "sensitive",
        "score": 0.97,
        "action": "block",
        "scores": {"sensitive": 0.97},
        "hits": [],
        "model": BINARY.digest,
        "policy": moderator.policy.digest,
    }


def test_repeats_are_scored_once_and_get_verdicts_of_their_own(moderator, scorer):
    first, _, again = moderator.moderate_many(["0.6", "0.1", "0.6"])
    later = moderator.moderate_many(["0.1", "0.2", "0.6"])
    assert scorer.calls == [["0.6", "0.1"], ["0.2"]]
    assert [verdict.score for verdict in later] == [0.1, 0.2, 0.6]
    assert first == again
    assert first.reasons == later[2].reasons
    assert first is not again
    assert first.scores is not again.scores


def test_a_new_model_reads_no_old_scores(moderator, scorer):
    moderator.moderate("0.6")
    scorer.info = OTHER
    assert moderator.moderate("0.6").model == OTHER.digest
    assert len(scorer.calls) == 2


def test_a_swap_after_the_cache_read_scores_the_whole_batch_again(moderator, scorer):
    moderator.moderate("0.6")
    two_labels = replace(OTHER, task="multi-label", labels=("sensitive", "other"))
    scorer.before_answer = lambda: setattr(scorer, "info", two_labels)
    verdicts = moderator.moderate_many(["0.6", "0.2"])
    assert scorer.calls[-1] == ["0.6", "0.2"]
    assert {verdict.model for verdict in verdicts} == {OTHER.digest}
    assert moderator.cache.get(BINARY.digest, text_keys(["0.2"])) == [None]


@pytest.mark.parametrize("text", ["nan", "1.5"])
def test_a_score_that_is_no_probability_fails_alone_and_is_not_cached(moderator, scorer, text):
    for _ in range(2):
        failed, fine = moderator.moderate_many([text, "0.1"])
        assert failed.cause == "model_failed"
        assert fine.action == "pass"
    assert scorer.calls[1] == [text]
    with pytest.raises(ModstreamError, match="model failed"):
        moderator.moderate(text)


def test_a_text_past_the_limit_never_reaches_the_model(moderator, scorer):
    longest = "x" * MAX_TEXT_CHARACTERS
    refused, accepted = moderator.moderate_many([longest + "x", longest])
    assert refused.cause == "too_long"
    assert accepted.label == "normal"
    assert scorer.calls == [[longest]]


@pytest.mark.parametrize("garbage", [b"", b"0", b"00000000", bytes(8), b"\xff" * 8, b"0" * 99])
def test_garbage_in_the_cache_is_a_miss(moderator, garbage):
    moderator.cache.put(BINARY.digest, dict.fromkeys(text_keys(["0.95"]), garbage))
    assert moderator.moderate("0.95").action == "block"


def test_an_outage_is_raised(moderator, scorer):
    def fail():
        raise ScorerUnavailableError("down")

    scorer.before_answer = fail
    with pytest.raises(ScorerUnavailableError):
        moderator.moderate_many(["0.1"])


def test_a_cached_text_can_still_be_explained(moderator):
    assert moderator.moderate("0.95").spans is None
    assert [(s.start, s.end) for s in moderator.moderate("0.95", explain=True).spans] == [(0, 4)]


def test_the_observer_sees_hits_escalations_and_stages(scorer):
    reports = []
    moderator = Moderator(scorer, observer=reports.append)
    moderator.moderate("0.1")
    moderator.moderate_many(["0.1", "unsure", "unsure", "0.2"])
    assert (reports[1].cached, reports[1].scored, reports[1].escalated) == (1, 2, 1)
    assert set(reports[1].seconds) == {"cache", "model", "policy"}


def test_threads_sharing_a_small_cache_get_their_own_scores(scorer):
    moderator = Moderator(scorer, cache=MemoryCache(20))
    batches = [[(start * 7 + step) % 100 / 100 for step in range(30)] for start in range(200)]
    with ThreadPoolExecutor(8) as pool:
        results = pool.map(lambda batch: moderator.moderate_many(map(str, batch)), batches)
    assert [[verdict.score for verdict in result] for result in results] == batches


def test_the_memory_cache_forgets_the_least_recently_used():
    cache = MemoryCache(2)
    cache.put("model", {b"a": b"1", b"b": b"2"})
    cache.get("model", [b"a"])
    cache.put("model", {b"c": b"3"})
    assert cache.get("model", [b"a", b"b", b"c"]) == [b"1", None, b"3"]


def test_misuse_is_named(moderator):
    assert moderator.moderate_many([]) == []
    with pytest.raises(TypeError, match="use moderate"):
        moderator.moderate_many("one text")
    with pytest.raises(TypeError, match="not float"):
        moderator.moderate_many(["text", float("nan")])
    with pytest.raises(ValueError, match="1 surfaces for 2 texts"):
        moderator.moderate_many(["a", "b"], ["comment"])


def test_the_bundled_model_gives_odd_texts_a_verdict():
    verdicts = Moderator().moderate_many(["", " ", "\0", "a\udc00b"], mask=True)
    assert [verdict.label for verdict in verdicts[:3]] == ["normal"] * 3
    assert from_json(to_json(verdicts[3]))["masked"] == "a\udc00b"


def test_importing_the_engine_loads_nothing_that_triton_lacks():
    code = "import sys, modstream.engine; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"ahocorasick_rs", "chardet", "kafka", "pydantic"} & set(loaded)
