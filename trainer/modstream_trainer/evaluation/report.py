"""An evaluation as one self-contained HTML page."""

from collections.abc import Sequence
from typing import NamedTuple

import jinja2
import numpy as np
from sklearn import metrics

from modstream_trainer.evaluation.metrics import OUTCOMES, Evaluation

WORST_ERRORS = 50
_LONGEST_EXCERPT = 400  # characters
_MOST_POINTS = 300
_MOST_CURVES = 20
_CALIBRATION_BINS = 10


class Curve(NamedTuple):
    name: str
    figure: float
    points: list[tuple[float, float]]


class Mistake(NamedTuple):
    place: str
    text: str
    wanted: str
    answered: str
    score: float


def render(evaluation: Evaluation, figures: Sequence[Sequence[str]]) -> str:
    templates = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True)
    return templates.get_template("report.html").render(
        model=evaluation.model,
        files=dict.fromkeys(row.file.name for row in evaluation.data.rows),
        figures=figures,
        charts=charts(evaluation),
        confusion=confusion(evaluation),
        mistakes=worst_errors(evaluation),
        wrong=int((~evaluation.right).sum()),
    )


def charts(evaluation: Evaluation) -> dict[str, list[Curve]]:
    """For each class that the data has both in and out of, commonest first."""
    found: dict[str, list[Curve]] = {"roc": [], "precision_recall": [], "calibration": []}
    labels = evaluation.data.labels
    commonest = np.argsort(-evaluation.truth.sum(axis=0), kind="stable")[:_MOST_CURVES]
    for index in [1] if labels.task == "binary" else commonest:
        name = labels.classes[index]
        truth, scores = evaluation.truth[:, index], evaluation.scores[:, index]
        if truth.all() or not truth.any():
            continue
        alarms, caught, _ = metrics.roc_curve(truth, scores)
        found["roc"].append(_curve(name, metrics.auc(alarms, caught), alarms, caught))
        precision, recall, _ = metrics.precision_recall_curve(truth, scores)
        average = metrics.average_precision_score(truth, scores)
        found["precision_recall"].append(_curve(name, average, recall, precision))
        found["calibration"].append(_calibration(name, truth, scores))
    return found


def _calibration(name: str, truth: np.ndarray, scores: np.ndarray) -> Curve:
    bins = np.minimum(scores * _CALIBRATION_BINS, _CALIBRATION_BINS - 1).astype(int)
    rows, promised, seen = (np.bincount(bins, weights) for weights in (None, scores, truth))
    error, used = np.abs(promised - seen).sum() / len(scores), rows > 0
    return _curve(name, error, promised[used] / rows[used], seen[used] / rows[used])


def _curve(name: str, figure: float, x: np.ndarray, y: np.ndarray) -> Curve:
    kept = np.unique(np.linspace(0, len(x) - 1, _MOST_POINTS).round().astype(int))
    return Curve(name, figure, list(zip(x[kept].tolist(), y[kept].tolist(), strict=True)))


def confusion(evaluation: Evaluation) -> tuple[Sequence[str], dict[str, list[int]]]:
    """Column names, and each label's row of counts."""
    classes = evaluation.data.labels.classes
    if evaluation.data.labels.task == "multi-label":
        return OUTCOMES, dict(zip(classes, evaluation.outcomes.tolist(), strict=True))
    counts = evaluation.truth.T.astype(int) @ evaluation.predicted
    return classes, dict(zip(classes, counts.tolist(), strict=True))


def worst_errors(evaluation: Evaluation) -> list[Mistake]:
    """The mistakes that the model was surest of."""
    classes = np.array(evaluation.data.labels.classes)
    gaps = np.abs(evaluation.scores - evaluation.truth).max(axis=1)
    wrong = np.flatnonzero(~evaluation.right)
    scores = evaluation.model.score(evaluation.probabilities)
    mistakes = []
    for index in wrong[np.argsort(-gaps[wrong], kind="stable")[:WORST_ERRORS]]:
        row = evaluation.data.rows[index]
        excerpt = row.text[:_LONGEST_EXCERPT] + "…" * (len(row.text) > _LONGEST_EXCERPT)
        wanted, answered = (
            ", ".join(classes[side[index]]) or "none"
            for side in (evaluation.truth, evaluation.predicted)
        )
        place = f"{row.file.name}:{row.line}"
        mistakes.append(Mistake(place, excerpt, wanted, answered, scores[index]))
    return mistakes
