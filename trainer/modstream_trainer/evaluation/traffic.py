"""Labelled scores that stand for live traffic, and the thresholds that suit them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from modstream.errors import InputError
from modstream.scoring import NEVER

BLOCK_PRECISION = 0.95
_CANDIDATES = np.linspace(-4, 8, 241)  # thresholds, as logits
_BLUR = 0.25  # in logits

Flags = NDArray[np.bool_]
Numbers = NDArray[np.floating]


class Flagged(NamedTuple):
    """What one threshold does to the traffic."""

    share: float
    precision: float
    recall: float


def traffic_shares(
    sensitive: Flags, weights: Numbers | None, sensitive_share: float | None
) -> NDArray[np.float64]:
    """The share of live traffic that each row stands for."""
    if sensitive.all() or not sensitive.any():
        raise InputError("fitting thresholds needs both sensitive and normal texts")
    shares = np.ones(len(sensitive)) if weights is None else weights.astype(np.float64)
    normal, harmful = shares * ~sensitive, shares * sensitive
    share = sensitive_share or harmful.sum() / shares.sum()
    return harmful * share / harmful.sum() + normal * (1 - share) / normal.sum()


class Traffic:
    """Labelled scores, weighted to stand for live traffic.

    With `sensitive_share`, the sensitive rows together weigh that share of the whole.
    """

    def __init__(
        self,
        scores: Numbers,
        sensitive: Flags,
        weights: Numbers | None = None,
        sensitive_share: float | None = None,
    ) -> None:
        shares = traffic_shares(sensitive, weights, sensitive_share)
        order = np.argsort(-scores)
        self._scores = scores[order].astype(np.float64)
        self._all = shares[order]
        self._sensitive = self._all * sensitive[order]

    def rows_at(self, threshold: float) -> int:
        return int((self._scores >= threshold).sum())

    def at(self, threshold: float) -> Flagged:
        above = self._scores >= threshold
        caught, share = self._sensitive[above].sum(), self._all[above].sum()
        return Flagged(share, caught / share if share else np.nan, caught / self._sensitive.sum())

    def best_f1(self) -> float:
        """The threshold with the best F1. Scores are blurred, so that no single row decides it."""
        logits = logit(self._scores)

        def f1(threshold: float) -> float:
            above = expit((logits - threshold) / _BLUR)
            return 2 * (self._sensitive @ above) / (self._all @ above + self._sensitive.sum())

        return round(float(expit(max(_CANDIDATES, key=f1))), 4)

    def for_precision(self, precision: float) -> float:
        """The lowest threshold above which at least this share of texts is sensitive."""
        return self._lowest(self._sensitive.cumsum() >= precision * self._all.cumsum() - 1e-12)

    def for_share(self, share: float) -> float:
        """The lowest threshold that flags at most this share of the traffic."""
        return self._lowest(self._all.cumsum() <= share + 1e-12)

    def for_budget(self, budget: float, block_at: float) -> float:
        """The lowest `review_at` that leaves at most this share of the traffic to reviewers."""
        return min(self.for_share(self.at(block_at).share + budget), block_at)

    def thresholds(
        self, block_precision: float = BLOCK_PRECISION, review_budget: float | None = None
    ) -> tuple[float, float]:
        """`review_at` and `block_at`. The budget is the share of traffic between the two."""
        block_at = self.for_precision(block_precision)
        if review_budget is None:
            review_at = self.best_f1()
            return review_at, max(review_at, block_at)
        return self.for_budget(review_budget, block_at), block_at

    def _lowest(self, acceptable: Flags) -> float:
        below = np.append(self._scores[1:], 0)
        # A threshold cannot separate equal scores.
        cuts = np.flatnonzero(acceptable & (self._scores > below))
        if not len(cuts):
            return NEVER
        low, high = below[cuts[-1]], self._scores[cuts[-1]]
        roundings = (round(float(low + high) / 2, digits) for digits in range(2, 60))
        return next(threshold for threshold in roundings if low < threshold < high)
