"""Fits a policy's thresholds to a labelled sample, for each category and surface."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from modstream.errors import InputError
from modstream.policy import Policy
from modstream.scoring import NEVER, ModelInfo, rounded
from modstream.verdict import Verdict
from modstream_trainer.evaluation.metrics import Evaluation
from modstream_trainer.evaluation.traffic import BLOCK_PRECISION, Flags, Traffic, traffic_shares

FEWEST_ROWS = 5  # of sensitive texts, and of normal ones, to fit a category or a surface
POOLED = ""  # in place of a category, for a multi-class model, whose classes add up
_STEP = 1e-6  # between the scores that verdicts can show
_LISTED, _BLOCKED = 2.0, 3.0  # above any score, for rows that no review_at can release


@dataclass(frozen=True, kw_only=True)
class Goals:
    precision: float = BLOCK_PRECISION  # of blocks
    review_budget: float | None = None  # the share of all traffic; without it, the best F1
    sensitive_share: float | None = None
    by_surface: bool = False


class Limits(NamedTuple):
    review_at: float
    block_at: float
    remark: str = ""  # why a threshold was not fitted


Tables = dict[str | None, dict[str, Limits]]  # by surface (None for all), then by category


class Tuner:
    """A category is fitted on its own rows against the normal ones.

    Rows of other categories are left out, since they may be of this one too. A row that is only
    called sensitive counts for its likeliest category.
    """

    def __init__(self, sample: Evaluation, policy: Policy, goals: Goals) -> None:
        model, probabilities = sample.model, sample.probabilities
        self._sample, self._policy, self._goals = sample, policy, goals
        self._weights = traffic_shares(sample.harmful, None, goals.sensitive_share)
        surfaces = (row.as_item().surface for row in sample.data.rows)
        self._surfaces = np.array(["" if name is None else str(name) for name in surfaces], object)
        if goals.by_surface and not any(self._surfaces):
            raise InputError("--by surface: no row names a surface; see --surface-column")
        if model.task == "multi-class":
            self._scores = {POOLED: rounded(model.score(probabilities))}
        else:
            columns = dict(zip(model.labels, rounded(probabilities).T, strict=True))
            self._scores = {name: columns[name] for name in model.sensitive}
        self._truth = self._rows_of_each_category()

    def fit(self) -> Tables:
        """The thresholds for all surfaces, and for each one that differs."""
        before = self._in_force(None)
        general = {name: self._fitted(name, None, limits) for name, limits in before.items()}
        tables: Tables = {None: general}
        sampled = set(filter(None, self._surfaces)) if self._goals.by_surface else set()
        for surface in sorted(sampled | self._policy.surfaces):
            own = {}
            for name, limits in self._in_force(surface).items():
                limits = _inherit(limits, before[name], general[name])
                if surface in sampled and self._is_enough(name, surface):
                    own[name] = self._fitted(name, surface, limits)
                elif self._in_force(surface)[name] != before[name]:
                    own[name] = limits
            if own:
                tables[surface] = own
        budget = self._goals.review_budget
        return self._within_budget(tables, budget) if budget else tables

    def effect(self, surface: str | None, category: str, threshold: float) -> str:
        """In words, what lies at or above a threshold."""
        here = self._on(surface)
        above = here & (self._scores[category] >= threshold)
        if not above.any():
            return "nothing"
        effect = f"{self._weights @ above / (self._weights @ here):.1%} of traffic"
        if 0 in self._counts(category, surface):
            return effect
        _, precision, recall = self._traffic(category, surface).at(threshold)
        shown = "unknown" if np.isnan(precision) else f"{precision:.1%}"
        return f"{effect}, precision {shown}, recall {recall:.1%}"

    def _rows_of_each_category(self) -> dict[str, Flags]:
        sample = self._sample
        likeliest = np.argmax(list(self._scores.values()), axis=0)
        by_category = sample.data.labels.task == "multi-label"
        unnamed = sample.unnamed if by_category else sample.harmful
        rows = {name: unnamed & (likeliest == index) for index, name in enumerate(self._scores)}
        for name in rows if by_category else ():
            rows[name] |= sample.truth[:, sample.model.labels.index(name)]
        return rows

    def _in_force(self, surface: str | None) -> dict[str, Limits]:
        model = self._policy.applied_to(self._sample.model, surface)
        categories = {name: model.category(name) for name in self._scores}
        return {name: Limits(own.review_at, own.block_at) for name, own in categories.items()}

    def _on(self, surface: str | None) -> Flags:
        return self._surfaces == surface if surface else np.ones(len(self._surfaces), np.bool_)

    def _counts(self, category: str, surface: str | None) -> list[int]:
        here = self._on(surface)
        return [int((here & rows).sum()) for rows in (self._truth[category], ~self._sample.harmful)]

    def _is_enough(self, category: str, surface: str | None) -> bool:
        whole_sample = surface is None and len(self._scores) == 1
        return whole_sample or min(self._counts(category, surface)) >= FEWEST_ROWS

    def _traffic(self, category: str, surface: str | None) -> Traffic:
        truth = self._truth[category]
        rows = self._on(surface) & (truth | ~self._sample.harmful)
        return Traffic(self._scores[category][rows], truth[rows], self._weights[rows])

    def _fitted(self, category: str, surface: str | None, old: Limits) -> Limits:
        if not self._is_enough(category, surface):
            return old._replace(remark="too few texts to fit this category")
        traffic, precision = self._traffic(category, surface), self._goals.precision
        block_at, remark = traffic.for_precision(precision), ""
        if old.block_at == NEVER and _is_deliberate(self._sample.model, category):
            block_at, remark = NEVER, "it blocked nothing, and that is kept"
        elif block_at == NEVER:
            remark = f"no threshold reaches a precision of {precision:g}"
        elif block_at < old.block_at and traffic.rows_at(block_at) * (1 - precision) < 1:
            block_at, remark = old.block_at, "too few texts to vouch for a lower block_at"
        review_at = traffic.best_f1()
        return Limits(review_at, max(review_at, block_at), remark)

    def _within_budget(self, tables: Tables, budget: float) -> Tables:
        """Moves every `review_at` by the same odds, except in review-only categories."""
        model = self._sample.model
        fixed = {name for name in self._scores if model.category(name).review_only}
        # Each row's score on a common scale, where 0.5 is the nearest `review_at`.
        scores = np.array(list(map(_rank_by_lists, self._sample.verdicts)))
        for name, own in self._scores.items():
            review_at, block_at = self._by_row(tables, name)
            margin = expit(_log_odds(own) - _log_odds(review_at))
            ranks = _LISTED * (own >= review_at) if name in fixed else margin
            scores = np.maximum(scores, np.where(own >= block_at, _BLOCKED, ranks))
        traffic = Traffic(scores, self._sample.harmful, self._weights)
        shift = logit(min(traffic.for_budget(budget, _BLOCKED), 1))

        def moved(limits: Limits) -> Limits:
            review_at = np.ceil(expit(_log_odds(limits.review_at) + shift) / _STEP) * _STEP
            review_at = NEVER if shift == np.inf else round(float(review_at), 6)
            return limits._replace(review_at=min(review_at, limits.block_at))

        return {
            surface: {name: own if name in fixed else moved(own) for name, own in table.items()}
            for surface, table in tables.items()
        }

    def _by_row(self, tables: Tables, category: str) -> np.ndarray:  # [2, rows]
        general = tables[None][category]
        return np.array([tables.get(s, {}).get(category, general)[:2] for s in self._surfaces]).T


def _inherit(own: Limits, before: Limits, after: Limits) -> Limits:
    """A surface keeps each threshold that it overrode, and takes the new general one otherwise."""
    review_at = after.review_at if own.review_at == before.review_at else own.review_at
    block_at = after.block_at if own.block_at == before.block_at else own.block_at
    return Limits(min(review_at, block_at), block_at)


def _is_deliberate(model: ModelInfo, category: str) -> bool:
    """Whether blocking nothing was a choice, rather than the outcome of the model's own fit."""
    return category in model.categories or model.block_at != NEVER


def _rank_by_lists(verdict: Verdict) -> float:
    actions = {reason.action for reason in verdict.reasons if reason.kind != "model"}
    return _BLOCKED if "block" in actions else _LISTED if actions else 0.0


def _log_odds(scores: np.ndarray | float) -> np.ndarray:
    return logit(np.clip(scores, _STEP / 2, 1 - _STEP / 2))
