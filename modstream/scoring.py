"""What every source of scores offers, whether it runs in this process or behind Triton."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from enum import IntEnum
from math import inf
from typing import Any, Literal, NamedTuple, Protocol, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from modstream.json_codec import from_json, to_json

MAX_TEXT_CHARACTERS = 200_000
NEVER = inf  # a threshold that no score reaches; null in JSON
_DECIMALS = 6

Task = Literal["binary", "multi-class", "multi-label"]
Floats = NDArray[np.float32]


class Status(IntEnum):
    """The outcome for one text. The numbers are part of the Triton model's interface."""

    OK = 0
    TOO_LONG = 1
    NOT_UTF8 = 2
    MODEL_FAILED = 3


@dataclass(frozen=True)
class Category:
    """One category's own thresholds, in a multi-label model."""

    review_at: float
    block_at: float
    review_only: bool = False  # only a policy that names the category can block it


@dataclass(frozen=True)
class ModelInfo:
    """All that is needed to turn a bundle's probabilities into verdicts."""

    digest: str
    task: Task
    labels: tuple[str, ...]  # one per probability; a binary model has only "sensitive"
    sensitive: tuple[str, ...]  # empty for a model, such as sentiment, that flags nothing
    review_at: float
    block_at: float
    categories: Mapping[str, Category] = field(default_factory=dict)  # others: the two above

    def category(self, name: str) -> Category:
        return self.categories.get(name) or Category(self.review_at, self.block_at)

    def is_sensitive(self, probabilities: NDArray[np.floating]) -> NDArray[np.bool_]:
        """Whether each row reaches the bundle's own `review_at`, in any category."""
        if self.task == "multi-class":
            return rounded(self.score(probabilities)) >= self.review_at
        limits = [self.category(n).review_at if n in self.sensitive else NEVER for n in self.labels]
        return np.any(rounded(probabilities) >= limits, axis=1)

    def score(self, probabilities: NDArray[np.floating]) -> Floats:
        """Each row's `score`: its probability of sensitive, or else of its top class."""
        if not self.sensitive:
            return probabilities.max(axis=1)
        chosen = probabilities[:, [self.labels.index(label) for label in self.sensitive]]
        if self.task == "multi-class":
            return np.minimum(chosen.sum(axis=1), 1)
        return chosen.max(axis=1)

    def to_json(self) -> bytes:
        fields = asdict(self)
        if not self.categories:  # as workers of release 0.1.0 expect
            del fields["categories"]
        return to_json(fields)

    @classmethod
    def from_json(cls, document: bytes) -> Self:
        return msgspec.convert(with_never(from_json(document)), cls)


def with_never(fields: dict[str, Any]) -> dict[str, Any]:
    """Fields read from JSON, with each null threshold as `NEVER`."""
    nulls = [name for name in ("review_at", "block_at") if fields[name] is None]
    categories = {name: with_never(own) for name, own in fields.get("categories", {}).items()}
    return fields | dict.fromkeys(nulls, NEVER) | {"categories": categories}


def are_probabilities(rows: Floats) -> NDArray[np.bool_]:
    """For each row, whether all its values lie in [0, 1]. NaN does not."""
    return np.all((rows >= 0) & (rows <= 1), axis=1)


def rounded(probabilities: NDArray[np.floating]) -> NDArray[np.float64]:
    """Scores as verdicts show them. Decisions use these, so that the two never disagree."""
    return probabilities.astype(np.float64).round(_DECIMALS)


class Span(NamedTuple):
    """Code points of the text as sent, end exclusive, and their share of the evidence."""

    start: int
    end: int
    weight: float


@dataclass(frozen=True)
class Scores:
    """One model's answer for a batch. A row whose status is not OK holds NaN."""

    model: ModelInfo
    probabilities: Floats  # [texts, labels]
    status: NDArray[np.uint8]  # [texts]
    escalated: NDArray[np.bool_]  # [texts], answered by a two-stage bundle's full model
    spans: list[list[Span]] | None = None  # only on request

    @classmethod
    def of(cls, model: ModelInfo, probabilities: Floats) -> Self:
        """With every row OK, and none escalated."""
        rows = len(probabilities)
        return cls(model, probabilities, np.zeros(rows, np.uint8), np.zeros(rows, np.bool_))

    def patch(self, rows: Sequence[int], answers: "Scores") -> None:
        """Overwrite `rows` with the first rows of `answers`."""
        self.probabilities[rows] = answers.probabilities[: len(rows)]
        self.status[rows] = answers.status[: len(rows)]
        self.escalated[rows] |= answers.escalated[: len(rows)]
        if self.spans and answers.spans:
            for row, spans in zip(rows, answers.spans, strict=False):
                self.spans[row] = spans

    def fail(self, rows: Any, status: Status) -> None:
        """`rows` are indices or a mask."""
        self.status[rows] = status
        self.probabilities[rows] = np.nan


class Scorer(Protocol):
    """Thread-safe. Either method may raise `ScorerUnavailableError`."""

    def model(self) -> ModelInfo:
        """The model last known to be serving; cheap enough to call for every batch."""

    def score(self, texts: Sequence[str], *, explain: bool = False) -> Scores:
        """Score any number of texts, all with one model. A bad text fails only its own row."""
