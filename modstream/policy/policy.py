"""A policy turns a model's probabilities and a text's word hits into a verdict."""

from collections.abc import Mapping, Sequence
from hashlib import sha256

import msgspec
import numpy as np

from modstream.policy.thresholds import Thresholds, rounded, severities
from modstream.policy.words import WordList, WordLists, masked
from modstream.scoring import Floats, ModelInfo
from modstream.verdict import ACTIONS, Verdict

MAX_REPORTED_HITS = 1_000  # keeps a verdict small enough for Kafka; all hits count and are masked


class Policy:
    """Never changes once built, so one batch is judged by one policy."""

    def __init__(
        self,
        thresholds: Thresholds | None = None,
        surfaces: Mapping[str, Thresholds] | None = None,
        lists: Sequence[WordList] = (),
    ) -> None:
        self._thresholds = thresholds or Thresholds()
        self._by_surface = dict(surfaces or {})
        self._words = WordLists(lists) if any(words.terms for words in lists) else None
        self.surfaces = frozenset(self._by_surface).union(*(words.surfaces for words in lists))
        meaning = (self._thresholds, self._by_surface, [words for words in lists if words.terms])
        self.digest = sha256(msgspec.msgpack.encode(meaning, order="sorted")).hexdigest()[:32]

    def judge(
        self,
        texts: Sequence[str],
        surfaces: Sequence[str | None],
        model: ModelInfo,
        probabilities: Floats,
        *,
        mask: bool = False,
    ) -> list[Verdict]:
        scores = rounded(model.score(probabilities)).tolist()
        if model.sensitive:
            labels = ["sensitive" if score >= model.review_at else "normal" for score in scores]
        else:
            labels = [model.labels[top] for top in probabilities.argmax(axis=1).tolist()]
        verdicts = [
            Verdict(
                label=label,
                score=score,
                action=ACTIONS[severity],
                scores=by_label,
                hits=(),
                model=model.digest,
                policy=self.digest,
            )
            for label, score, severity, by_label in zip(
                labels,
                scores,
                self._severities(surfaces, model, probabilities),
                _by_label(model.labels, probabilities),
                strict=True,
            )
        ]
        if mask:
            for verdict, text in zip(verdicts, texts, strict=True):
                verdict.masked = text
        for index, action, hits in self._words.find(texts, surfaces) if self._words else ():
            verdict = verdicts[index]
            verdict.action = max(verdict.action, action, key=ACTIONS.index)
            verdict.hits = tuple(hits[:MAX_REPORTED_HITS])
            if mask:
                verdict.masked = masked(texts[index], hits)
        return verdicts

    def _severities(
        self, surfaces: Sequence[str | None], model: ModelInfo, probabilities: Floats
    ) -> list[int]:
        result = severities(model, probabilities, self._thresholds)
        for name in self._by_surface.keys() & surfaces:
            rows = np.flatnonzero([surface == name for surface in surfaces])
            result[rows] = severities(
                model, probabilities[rows], self._thresholds, self._by_surface[name]
            )
        return result.tolist()


def _by_label(labels: Sequence[str], probabilities: Floats) -> list[dict[str, float]]:
    # Column by column: a third of the cost of `dict(zip(labels, row))` for each row.
    rows: list[dict[str, float]] = [{} for _ in range(len(probabilities))]
    for label, column in zip(labels, rounded(probabilities).T.tolist(), strict=True):
        for row, probability in zip(rows, column, strict=True):
            row[label] = probability
    return rows
