import numpy as np
import pytest

from modstream.errors import ScorerUnavailableError
from modstream.scoring import ModelInfo, Scores, Status
from modstream_worker.scoring.guard import GuardedScorer
from modstream_worker.telemetry.health import Dependency


class Scripted:
    """Each call gets the next (digest, texts that fail), and the last one from then on."""

    def __init__(self, *script):
        self._script = list(script)

    def score(self, texts, *, explain=False):
        digest, fails = self._script.pop(0) if len(self._script) > 1 else self._script[0]
        failed = np.array([fails(text) for text in texts])
        return Scores(
            ModelInfo(digest, "binary", ("sensitive",), ("sensitive",), 0.5, 0.9),
            np.where(failed, np.nan, 0.25).astype(np.float32)[:, None],
            np.where(failed, Status.MODEL_FAILED, Status.OK).astype(np.uint8),
            np.zeros(len(texts), bool),
        )


def score(*script):
    return GuardedScorer(Scripted(*script), Dependency("model")).score(["fine", "poison"])


def poison(text):
    return text == "poison"


def test_a_text_that_always_fails_beside_a_good_one_is_blamed():
    assert score(("a", poison)).status.tolist() == [Status.OK, Status.MODEL_FAILED]


def test_a_text_that_fails_only_for_a_while_gets_its_score():
    scores = score(("a", poison), ("a", poison), ("a", lambda _: False))
    assert scores.status.tolist() == [Status.OK, Status.OK]
    assert scores.probabilities.tolist() == [[0.25], [0.25]]


def test_a_model_that_breaks_right_after_a_failure_is_an_outage():
    with pytest.raises(ScorerUnavailableError, match="known-good"):
        score(("a", poison), ("a", lambda _: True))


def test_a_retry_never_mixes_two_models():
    with pytest.raises(ScorerUnavailableError, match="changed"):
        score(("a", poison), ("b", lambda _: False))
