"""Tells a text that fails the model from a model that fails every text."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from modstream.errors import ScorerUnavailableError
from modstream.scoring import ModelInfo, Scorer, Scores, Status, are_probabilities
from modstream_worker.telemetry.health import Dependency

KNOWN_GOOD_TEXT = "今天天气不错。"
_CONFIRMATIONS = 5  # several, because each may reach another replica


def failed_rows(scores: Scores) -> NDArray[np.intp]:
    valid = are_probabilities(scores.probabilities)
    return np.flatnonzero(~valid & np.isin(scores.status, (Status.OK, Status.MODEL_FAILED)))


def require_known_good(scores: Scores) -> None:
    """Raise unless the last row, which is the known-good text's, was scored."""
    if len(scores.status) - 1 in failed_rows(scores):
        raise ScorerUnavailableError("the model fails on a known-good text")


class GuardedScorer:
    """Blames a text only if it keeps failing beside a good one. Anything else is an outage."""

    def __init__(self, scorer: Scorer, health: Dependency) -> None:
        self._health = health
        self._scorer = scorer

    def model(self) -> ModelInfo:
        return self._scorer.model()

    def score(self, texts: Sequence[str], *, explain: bool = False) -> Scores:
        try:
            scores = self._scorer.score(texts, explain=explain)
            for _ in range(_CONFIRMATIONS):
                suspects = failed_rows(scores)
                if not suspects.size:
                    break
                retried = [texts[row] for row in suspects] + [KNOWN_GOOD_TEXT]
                again = self._scorer.score(retried, explain=explain)
                require_known_good(again)
                if again.model != scores.model:
                    raise ScorerUnavailableError("the model changed during a batch")
                scores.patch(suspects.tolist(), again)
        except ScorerUnavailableError as error:
            self._health.failed(error)
            raise
        self._health.succeeded()
        return scores
