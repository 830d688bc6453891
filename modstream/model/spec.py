"""Everything about a model except its weights, and the steps on either side of its network."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Literal, Self

import msgspec
import numpy as np

from modstream.scoring import Category, Floats, ModelInfo, Task, with_never
from modstream.text.normalize import Normalizer
from modstream.text.sequences import Ints, starts_of
from modstream.text.tokenizing import TextEncoder
from modstream.text.windows import Windowing, Windows

Head = Literal["cnn", "linear", "mlp"]

_NEVER = -30.0  # a logit


@dataclass(frozen=True)
class Architecture:
    vocabulary: int
    embedding_width: int
    width: int
    layers: int  # 0: plain word vectors under the head
    heads: int = 1
    feed_forward: int = 0
    positions: int = 0
    activation: str = "gelu"
    norm_epsilon: float = 1e-12
    head: Head = "cnn"
    kernels: tuple[int, ...] = (2, 3, 4)  # the CNN's widths, in tokens
    filters: int = 128  # per width
    head_activation: str = "tanh"  # the MLP's
    exits: tuple[int, ...] = ()  # the layers that have an early exit; 0 is the embeddings


@dataclass(frozen=True)
class Spec:
    architecture: Architecture
    windowing: Windowing
    normalizer: Normalizer = field(default_factory=Normalizer)
    task: Task = "binary"
    labels: tuple[str, ...] = ("sensitive",)
    sensitive: tuple[str, ...] = ("sensitive",)
    review_at: float = 0.5
    block_at: float = 0.9
    categories: Mapping[str, Category] = field(default_factory=dict)  # with thresholds of their own
    # Each window is another chance of a false alarm, so logits drop by this times log(windows).
    length_penalty: float = 1.0
    # For each exit and label, a probability. A window that is below all of an exit's leaves there.
    exit_below: tuple[tuple[float, ...], ...] = ()
    # The scores for which a two-stage bundle asks its full model.
    unsure: tuple[float, float] | None = None
    data: tuple[tuple[str, str], ...] = ()  # the name and SHA-256 of each file that made the model

    def info(self, digest: str) -> ModelInfo:
        thresholds = self.review_at, self.block_at, self.categories
        return ModelInfo(digest, self.task, self.labels, self.sensitive, *thresholds)

    def windows(self, encoder: TextEncoder, texts: Sequence[str]) -> Windows:
        return self.windowing(encoder(self.normalizer.many(texts)))

    def log_odds(self, logits: Floats) -> Floats:
        """Per row, the log-odds that it is sensitive. Needs a sensitive label."""
        flagged = self._flagged()
        if self.task != "multi-class":
            return logits[:, flagged].max(axis=1)
        return _log_sum(logits[:, flagged]) - _log_sum(logits[:, ~flagged])

    def merging(self, logits: Floats, counts: Ints) -> tuple[Floats, Floats]:
        """How a text's logits follow from its windows': each window's share, and a penalty.

        The worst window decides. If nothing is sensitive, a multi-class model takes the mean.
        """
        firsts, owner = starts_of(counts), np.repeat(np.arange(len(counts)), counts)
        if self.task == "multi-class" and not self.sensitive:
            chosen = np.ones((len(logits), 1), np.bool_)
        else:
            harm = self.log_odds(logits)[:, None] if self.task == "multi-class" else logits
            chosen = ~(harm < np.maximum.reduceat(harm, firsts)[owner])  # NaN is chosen too
        shares = chosen / np.add.reduceat(chosen, firsts, dtype=np.float32)[owner]
        penalty = self.length_penalty * np.log(counts)[:, None] * self._flagged()
        return shares.astype(np.float32), penalty.astype(np.float32)

    def text_logits(self, logits: Floats, windows: Windows) -> Floats:
        """One row per text from one per window."""
        firsts, flagged = windows.firsts, self._flagged()
        with np.errstate(invalid="ignore"):
            shares, penalty = self.merging(logits, windows.counts)
            merged = np.add.reduceat(logits * shares, firsts) - penalty
        blank = windows.tokens.lengths[firsts] == 2
        merged[np.ix_(blank, flagged)] = _NEVER
        # One window's overflow must not be outvoted by the others.
        merged[~np.logical_and.reduceat(np.isfinite(logits).all(axis=1), firsts)] = np.nan
        return merged.astype(np.float32)

    def probabilities(self, logits: Floats) -> Floats:
        with np.errstate(invalid="ignore"):
            if self.task == "multi-class":
                return np.exp(logits - _log_sum(logits)[:, None])
            return np.exp(-np.logaddexp(0, -logits))

    def _flagged(self) -> np.ndarray:
        return np.array([label in self.sensitive for label in self.labels])

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> Self:
        return msgspec.convert(with_never(fields), cls)


def _log_sum(logits: Floats) -> Floats:
    return np.logaddexp.reduce(logits, axis=1)
