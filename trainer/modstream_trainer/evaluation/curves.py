"""How an evaluation's figures change with the threshold."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from sklearn import metrics

from modstream.scoring import NEVER, Category, ModelInfo, rounded
from modstream_trainer.evaluation.metrics import Evaluation, Rates
from modstream_trainer.evaluation.traffic import Flags

THRESHOLDS = (0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
_MOST_POINTS = 300
_MOST_CLASSES = 20
_CALIBRATION_BINS = 10


class Cut(NamedTuple):
    """What one threshold flags."""

    threshold: float | None  # None where each category has its own
    name: str  # "review_at", "block_at", or none
    flagged: int
    rates: Rates


class Curve(NamedTuple):
    name: str
    figure: float
    points: list[tuple[float, float]]
    marks: dict[str, tuple[float, float]]  # where `review_at` and `block_at` lie


@dataclass(frozen=True)
class Ranking:
    """One class's scores, on data that has rows both in and out of it."""

    name: str
    truth: Flags
    scores: np.ndarray
    marks: list[Cut]

    def cuts(self) -> list[Cut]:
        """The marks among evenly spread thresholds, the most flagged first."""
        marked = {mark.threshold for mark in self.marks}
        plain = [_cut(t, "", self.truth, self.scores >= t) for t in THRESHOLDS if t not in marked]
        return sorted([*plain, *self.marks], key=lambda cut: (-cut.flagged, cut.threshold or 0))

    def roc(self) -> Curve:
        false_positives, recall, _ = metrics.roc_curve(self.truth, self.scores)
        area = metrics.auc(false_positives, recall)
        return self._curve(area, false_positives, recall, ("false_positive_rate", "recall"))

    def precision_recall(self) -> Curve:
        precision, recall, _ = metrics.precision_recall_curve(self.truth, self.scores)
        average = metrics.average_precision_score(self.truth, self.scores)
        return self._curve(average, recall, precision, ("recall", "precision"))

    def calibration(self) -> Curve:
        bins = np.minimum(self.scores * _CALIBRATION_BINS, _CALIBRATION_BINS - 1).astype(int)
        rows, promised, seen = (np.bincount(bins, w) for w in (None, self.scores, self.truth))
        error, used = np.abs(promised - seen).sum() / len(bins), rows > 0
        return self._curve(error, promised[used] / rows[used], seen[used] / rows[used], None)

    def _curve(
        self, figure: float, x: np.ndarray, y: np.ndarray, axes: tuple[str, str] | None
    ) -> Curve:
        kept = np.unique(np.linspace(0, len(x) - 1, _MOST_POINTS).round().astype(int))
        marks = {
            mark.name: (getattr(mark.rates, axes[0]), getattr(mark.rates, axes[1]))
            for mark in self.marks
            if axes and mark.flagged
        }
        points = list(zip(x[kept].tolist(), y[kept].tolist(), strict=True))
        return Curve(self.name, figure, points, marks)


def rankings(evaluation: Evaluation) -> list[Ranking]:
    """Harm of any kind, then each class, commonest first."""
    return [each for each in _rankings(evaluation) if each.truth.any() and not each.truth.all()]


def _rankings(evaluation: Evaluation) -> Iterator[Ranking]:
    model, probabilities = evaluation.policy.applied_to(evaluation.model), evaluation.probabilities
    task = evaluation.data.labels.task
    if model.sensitive:
        harmful, scores = evaluation.harmful, rounded(model.score(probabilities))
        marks = []
        for name, own in (("review_at", model), ("block_at", _at_block(model))):
            limits = {own.category(category).review_at for category in own.sensitive}
            limit = own.review_at if own.task == "multi-class" else limits.pop()
            several = own.task == "multi-label" and limits
            marks.append(
                _cut(None if several else limit, name, harmful, own.is_sensitive(probabilities))
            )
        yield Ranking("sensitive" if task == "binary" else "any harm", harmful, scores, marks)
    if task == "binary":
        return
    named = ~evaluation.unnamed
    for index in np.argsort(-evaluation.truth.sum(axis=0), kind="stable")[:_MOST_CLASSES]:
        name, truth = model.labels[index], evaluation.truth[named, index]
        scores, category = rounded(probabilities[named, index]), model.category(name)
        own_limits = {"review_at": category.review_at, "block_at": category.block_at}
        marks = [
            _cut(limit, mark, truth, scores >= limit)
            for mark, limit in own_limits.items()
            if task == "multi-label" and name in model.sensitive
        ]
        yield Ranking(name, truth, scores, marks)


def _at_block(model: ModelInfo) -> ModelInfo:
    """A model that calls sensitive only what `model` blocks."""
    categories = {name: Category(own.block_at, NEVER) for name, own in model.categories.items()}
    return replace(model, review_at=model.block_at, categories=categories)


def _cut(threshold: float | None, name: str, truth: Flags, flagged: Flags) -> Cut:
    return Cut(threshold, name, int(flagged.sum()), Rates.of(truth, flagged))
