"""How a model's answers compare with the labels."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from modstream.errors import InputError
from modstream.files import column_key
from modstream.scoring import Floats, ModelInfo
from modstream_trainer.data.datasets import Dataset

MOST_GROUPS = 200
OUTCOMES = ("caught", "missed", "false alarm", "rightly passed")
MEASURES = ("precision", "recall", "f1")


@dataclass(frozen=True)
class Evaluation:
    model: ModelInfo
    data: Dataset
    probabilities: Floats  # [rows, the model's labels]

    @cached_property
    def truth(self) -> np.ndarray:  # [rows, classes]
        return self.data.labels.membership(self.data.targets)

    @cached_property
    def scores(self) -> Floats:  # [rows, classes]
        if self.data.labels.task != "binary":
            return self.probabilities
        score = self.model.score(self.probabilities)
        return np.column_stack([1 - score, score])

    @cached_property
    def predicted(self) -> np.ndarray:  # [rows, classes]
        flagged = self.scores >= self.model.review_at
        match self.data.labels.task:
            case "binary":
                return np.column_stack([~flagged[:, 1], flagged[:, 1]])
            case "multi-class":
                # The verdict's label picks the side, and the likeliest class there is the answer.
                sensitive = np.isin(self.model.labels, self.model.sensitive)
                alarmed = self.model.score(self.scores) >= self.model.review_at
                top = (self.scores + (sensitive == alarmed[:, None]) * 2.0).argmax(axis=1)
                return np.arange(len(sensitive)) == top[:, None]
            case _:
                return flagged

    @cached_property
    def right(self) -> np.ndarray:  # [rows]
        return (self.truth == self.predicted).all(axis=1)

    @cached_property
    def outcomes(self) -> np.ndarray:  # [classes, OUTCOMES]
        truth, predicted = self.truth, self.predicted
        kinds = (truth & predicted, truth & ~predicted, ~truth & predicted, ~truth & ~predicted)
        return np.column_stack([kind.sum(axis=0) for kind in kinds])

    def figures(self) -> dict[str, Any]:
        """Accuracy; precision, recall and F1 per class, and averaged over those present."""
        caught, missed, false_alarms, _ = self.outcomes.T
        counts = caught + missed
        measures = (
            caught / np.maximum(caught + false_alarms, 1),
            caught / np.maximum(counts, 1),
            2 * caught / np.maximum(counts + caught + false_alarms, 1),
        )
        classes = {
            name: {"rows": int(count), **dict(zip(MEASURES, map(float, values), strict=True))}
            for name, count, *values in zip(
                self.data.labels.classes, counts, *measures, strict=True
            )
            if count
        }
        # Where all rows have one class, precision is perfect by definition.
        averaged = MEASURES if len(np.unique(self.truth, axis=0)) > 1 else ()
        macro = {m: sum(found[m] for found in classes.values()) / len(classes) for m in averaged}
        overall = {"rows": len(self.data), "accuracy": float(self.right.mean())}
        return overall | macro | {"classes": classes}

    def by(self, column: str) -> dict[str, Self]:
        return {
            value: type(self)(self.model, self.data.take(rows), self.probabilities[rows])
            for value, rows in groups(self.data, column).items()
        }

    def summary(self, columns: Sequence[str] = ()) -> dict[str, Any]:
        by = {c: {value: e.figures() for value, e in self.by(c).items()} for c in columns}
        return {"model": self.model.digest, **self.figures(), "by": by}


def groups(data: Dataset, column: str) -> dict[str, list[int]]:
    """The rows that have each value of `column`."""
    found = defaultdict(list)
    for index, row in enumerate(data.rows):
        value = row.fields.get(column_key(column))
        found["" if value is None else str(value)].append(index)
    if not any(column_key(column) in row.fields for row in data.rows):
        columns = ", ".join(data.rows[0].fields) or "none"
        raise InputError(f"--by {column}: no such column; the columns are {columns}")
    if len(found) > MOST_GROUPS:
        raise InputError(f"--by {column}: it has over {MOST_GROUPS} different values")
    return dict(sorted(found.items()))


def table(summary: dict[str, Any]) -> list[list[str]]:
    """A summary as rows of cells, under a header."""

    def cells(name: str, figures: dict[str, Any]) -> list[str]:
        shares = (f"{figures[m]:.1%}" if m in figures else "" for m in ("accuracy", *MEASURES))
        return [name, f"{figures['rows']:,}", *shares]

    return [
        ["", "Rows", "Accuracy", "Precision", "Recall", "F1"],
        cells("all (macro average)", summary),
        *(cells(f"class {name}", figures) for name, figures in summary["classes"].items()),
        *(
            cells(f"{column} = {value}", figures)
            for column, values in summary["by"].items()
            for value, figures in values.items()
        ),
    ]
