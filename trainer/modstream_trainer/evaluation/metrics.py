"""How a model's answers compare with the labels."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from modstream.errors import InputError
from modstream.files import column_key
from modstream.policy import Policy
from modstream.scoring import Floats, ModelInfo, rounded
from modstream.verdict import ACTIONS, Verdict
from modstream_trainer.data.datasets import Dataset

MOST_GROUPS = 200
OUTCOMES = ("caught", "missed", "false alarm", "rightly passed")
MEASURES = ("precision", "recall", "f1")


class Rates(NamedTuple):
    """Each is None where no row defines it."""

    precision: float | None
    recall: float | None
    false_positive_rate: float | None

    @classmethod
    def of(cls, truth: np.ndarray, flagged: np.ndarray) -> Self:
        parts = truth[flagged], flagged[truth], flagged[~truth]
        return cls(*(float(part.mean()) if len(part) else None for part in parts))


@dataclass(frozen=True)
class Evaluation:
    model: ModelInfo
    data: Dataset
    probabilities: Floats  # [rows, the model's labels]
    verdicts: Sequence[Verdict] = ()  # one for each row, where actions are measured too
    policy: Policy = field(default_factory=Policy)  # which gave them

    @cached_property
    def truth(self) -> np.ndarray:  # [rows, classes]
        return self.data.labels.membership(self.data.targets)

    @cached_property
    def harmful(self) -> np.ndarray:  # [rows]
        return self.data.labels.is_sensitive(self.data.targets)

    @cached_property
    def unnamed(self) -> np.ndarray:  # [rows]
        """Rows that say only `sensitive`, among rows that name categories."""
        return np.any(np.isnan(self.data.targets), axis=1)

    @cached_property
    def flagged(self) -> np.ndarray:  # [rows]
        return self.model.is_sensitive(self.probabilities)

    @cached_property
    def scores(self) -> Floats:  # [rows, classes]
        if self.data.labels.task != "binary":
            return self.probabilities
        score = self.model.score(self.probabilities)
        return np.column_stack([1 - score, score])

    @cached_property
    def predicted(self) -> np.ndarray:  # [rows, classes]
        match self.data.labels.task:
            case "binary":
                return np.column_stack([~self.flagged, self.flagged])
            case "multi-class":
                # The verdict's label picks the side, and the likeliest class there is the answer.
                sensitive = np.isin(self.model.labels, self.model.sensitive)
                top = (self.scores + (sensitive == self.flagged[:, None]) * 2.0).argmax(axis=1)
                return np.arange(len(sensitive)) == top[:, None]
            case _:
                limits = [self.model.category(name).review_at for name in self.model.labels]
                return rounded(self.scores) >= limits

    @cached_property
    def right(self) -> np.ndarray:  # [rows]
        return np.where(self.unnamed, self.flagged, (self.truth == self.predicted).all(axis=1))

    @cached_property
    def outcomes(self) -> np.ndarray:  # [classes, OUTCOMES]
        truth, predicted = self.truth[~self.unnamed], self.predicted[~self.unnamed]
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
        return overall | macro | {"classes": classes} | self._harm_figures()

    def _harm_figures(self) -> dict[str, Any]:
        if not self.model.sensitive:
            return {}
        harmful, rates = self.harmful, Rates.of(self.harmful, self.flagged)
        figures: dict[str, Any] = {"sensitive": {"rows": int(harmful.sum()), **rates._asdict()}}
        if self.verdicts:
            taken = np.array([verdict.action for verdict in self.verdicts])
            kinds = {action: harmful[taken == action] for action in ACTIONS}
            figures["actions"] = {
                action: {"rows": len(rows), "sensitive": int(rows.sum())}
                for action, rows in kinds.items()
            }
        return figures

    def by(self, column: str) -> dict[str, Self]:
        return {
            value: replace(
                self,
                data=self.data.take(rows),
                probabilities=self.probabilities[rows],
                verdicts=self.verdicts and [self.verdicts[row] for row in rows],
            )
            for value, rows in groups(self.data, column).items()
        }

    def summary(self, columns: Sequence[str] = ()) -> dict[str, Any]:
        by = {c: {value: e.figures() for value, e in self.by(c).items()} for c in columns}
        return {"model": self.model.digest, **self.figures(), "by": by}


def groups(data: Dataset, column: str) -> dict[str, list[int]]:
    """The rows that have each value of `column`."""
    found = defaultdict(list)
    for index, row in enumerate(data.rows):
        value = row.get(column)
        found["" if value is None else str(value).strip()].append(index)
    if not any(column_key(column) in row.fields for row in data.rows):
        columns = ", ".join(data.rows[0].fields) or "none"
        raise InputError(f"--by {column}: no such column; the columns are {columns}")
    if len(found) > MOST_GROUPS:
        raise InputError(f"--by {column}: it has over {MOST_GROUPS} different values")
    return dict(sorted(found.items()))
