"""From probabilities to the model's reasons, by thresholds per surface and per category."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
from msgspec import Struct

from modstream.scoring import NEVER, Category, Floats, ModelInfo, rounded
from modstream.verdict import Reason

Limits = tuple[float, float]  # review_at, block_at


class Thresholds(Struct, frozen=True, omit_defaults=True):
    """One table of a policy. What it leaves unset comes from the table above it."""

    review_at: float | None = None
    block_at: float | None = None
    categories: Mapping[str, "Thresholds"] = {}

    def over(self, inherited: Limits) -> Limits:
        """`inherited`, overridden by what this table sets."""
        review_at = self.review_at or inherited[0]
        # Raising only `review_at` must not leave milder texts blocked.
        return review_at, self.block_at or max(inherited[1], self.review_at or 0)


def model_reasons(
    model: ModelInfo, probabilities: Floats, own_words: Floats, tables: Sequence[Thresholds]
) -> dict[int, list[Reason]]:
    """By row, the severest reason in each category. Later tables override earlier ones.

    A block needs `own_words`, the probabilities without names and quotations, to agree.
    """
    found: dict[int, dict[str, Reason]] = {}
    for blocks, categories, threshold in _checks(model, tables):
        pool = replace(model, sensitive=categories)
        scores = rounded(pool.score(probabilities))
        rows = np.flatnonzero(scores >= threshold)
        if not len(rows):
            continue
        columns = [model.labels.index(name) for name in categories]
        tops = probabilities[rows][:, columns].argmax(axis=1).tolist()
        quoted = (blocks & (rounded(pool.score(own_words[rows])) < threshold)).tolist()
        for row, top, score, spared in zip(
            rows.tolist(), tops, scores[rows].tolist(), quoted, strict=True
        ):
            reasons = found.setdefault(row, {})
            earlier = reasons.get(categories[top])
            if not (earlier and earlier.action == "block"):
                reasons[categories[top]] = Reason(
                    kind="model",
                    category=categories[top],
                    action="block" if blocks and not spared else "review",
                    score=score,
                    threshold=threshold,
                    quoted=spared,
                )
    return {row: list(reasons.values()) for row, reasons in found.items()}


def in_force(model: ModelInfo, tables: Sequence[Thresholds]) -> ModelInfo:
    """`model` with its thresholds overridden by the tables."""
    review_at, block_at = _overridden((model.review_at, model.block_at), tables)
    own = {name: Category(*_category_limits(model, name, tables)) for name in model.sensitive}
    return replace(model, review_at=review_at, block_at=block_at, categories=own)


def _checks(
    model: ModelInfo, tables: Sequence[Thresholds]
) -> Iterator[tuple[bool, tuple[str, ...], float]]:
    """Each check as (whether it blocks, its categories, its threshold), reviews first."""
    own = {name: _category_limits(model, name, tables) for name in model.sensitive}
    general = _overridden((model.review_at, model.block_at), tables)
    for blocks in (False, True):
        if model.task == "multi-class":  # the classes share one probability, so they add up
            # A category with a higher threshold must not trip the general threshold instead.
            pooled = tuple(name for name in own if own[name][blocks] <= general[blocks])
            if pooled:
                yield blocks, pooled, general[blocks]
        for name, limits in own.items():
            if model.task != "multi-class" or limits[blocks] != general[blocks]:
                yield blocks, (name,), limits[blocks]


def _category_limits(model: ModelInfo, name: str, tables: Sequence[Thresholds]) -> Limits:
    category = model.category(name)
    review_at, block_at = _overridden((category.review_at, category.block_at), tables)
    named = [table.categories[name] for table in tables if name in table.categories]
    return _overridden((review_at, NEVER if category.review_only else block_at), named)


def _overridden(limits: Limits, tables: Sequence[Thresholds]) -> Limits:
    for table in tables:
        limits = table.over(limits)
    return limits
