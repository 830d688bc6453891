"""An evaluation as one self-contained HTML page."""

from collections.abc import Sequence
from typing import NamedTuple

import jinja2
import numpy as np

from modstream.scoring import NEVER
from modstream_trainer.evaluation.curves import rankings
from modstream_trainer.evaluation.metrics import OUTCOMES, Evaluation
from modstream_trainer.evaluation.tables import Table, percent

WORST_ERRORS = 50
_LONGEST_EXCERPT = 400  # characters


class Mistake(NamedTuple):
    place: str
    text: str
    wanted: str
    answered: str
    score: float


def render(evaluation: Evaluation, tables: Sequence[Table]) -> str:
    templates = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True)
    templates.filters |= {"percent": percent, "threshold": _threshold}
    return templates.get_template("report.html").render(
        model=evaluation.model,
        policy=evaluation.verdicts and evaluation.policy.digest,
        files=dict.fromkeys(row.file.name for row in evaluation.data.rows),
        tables=tables,
        rankings=rankings(evaluation),
        confusion=confusion(evaluation),
        mistakes=worst_errors(evaluation),
        wrong=int((~evaluation.right).sum()),
    )


def _threshold(value: float | None) -> str:
    return "by category" if value is None else "never" if value == NEVER else f"{value:g}"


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
        wanted = "sensitive" if evaluation.unnamed[index] else wanted
        place = f"{row.file.name}:{row.line}"
        mistakes.append(Mistake(place, excerpt, wanted, answered, scores[index]))
    return mistakes
