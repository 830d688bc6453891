"""From probabilities to an action, by thresholds per surface and per category."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from modstream.scoring import Floats, ModelInfo

DECIMALS = 6


def rounded(probabilities: Floats) -> NDArray[np.float64]:
    """Scores as verdicts show them. Decisions use these, so that the two never disagree."""
    return probabilities.astype(np.float64).round(DECIMALS)


@dataclass(frozen=True)
class Thresholds:
    """One table of a policy. What it leaves unset comes from the table above it."""

    review_at: float | None = None
    block_at: float | None = None
    categories: Mapping[str, "Thresholds"] = field(default_factory=dict)

    def over(self, inherited: tuple[float, float]) -> tuple[float, float]:
        review_at = self.review_at or inherited[0]
        # Raising only `review_at` must not leave milder texts blocked.
        return review_at, self.block_at or max(inherited[1], self.review_at or 0)


def severities(model: ModelInfo, probabilities: Floats, *tables: Thresholds) -> NDArray[np.intp]:
    """Each row's index in `ACTIONS`. Later tables override earlier ones."""
    general = (model.review_at, model.block_at)
    for table in tables:
        general = table.over(general)
    own: dict[str, tuple[float, float]] = {}
    for table in tables:
        for category in table.categories.keys() & model.sensitive:
            own[category] = table.categories[category].over(own.get(category, general))

    result = np.zeros(len(probabilities), np.intp)
    for level, threshold in enumerate(general):
        # A category that is allowed more must not trip the general threshold instead.
        pooled = tuple(c for c in model.sensitive if own.get(c, general)[level] <= threshold)
        checks = [(pooled, threshold)] if pooled else []
        checks += [((category,), limits[level]) for category, limits in own.items()]
        for categories, limit in checks:
            score = replace(model, sensitive=categories).score(probabilities)
            result[rounded(score) >= limit] = level + 1
    return result
