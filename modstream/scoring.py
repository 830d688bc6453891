"""What every source of scores offers, whether it runs in this process or behind Triton."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from enum import IntEnum
from typing import Literal, NamedTuple, Protocol, Self

import numpy as np
import orjson
from numpy.typing import NDArray

MAX_TEXT_CHARACTERS = 200_000

Task = Literal["binary", "multi-class", "multi-label"]
Floats = NDArray[np.float32]


class Status(IntEnum):
    """How one text fared. The numbers are part of the Triton model's interface."""

    OK = 0
    TOO_LONG = 1
    NOT_UTF8 = 2
    MODEL_FAILED = 3


@dataclass(frozen=True)
class ModelInfo:
    """All that is needed to turn a bundle's probabilities into verdicts."""

    digest: str
    task: Task
    labels: tuple[str, ...]  # one per probability; a binary model has only "sensitive"
    sensitive: tuple[str, ...]  # empty for a model, such as sentiment, that flags nothing
    review_at: float
    block_at: float

    def score(self, probabilities: Floats) -> Floats:
        """Each row's `score`: its probability of sensitive, or else of its top class."""
        if not self.sensitive:
            return probabilities.max(axis=1)
        chosen = probabilities[:, [self.labels.index(label) for label in self.sensitive]]
        if self.task == "multi-class":
            return np.minimum(chosen.sum(axis=1), 1)
        return chosen.max(axis=1)

    def to_json(self) -> bytes:
        return orjson.dumps(asdict(self))

    @classmethod
    def from_json(cls, document: bytes) -> Self:
        fields = orjson.loads(document)
        return cls(**fields | {key: tuple(fields[key]) for key in ("labels", "sensitive")})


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


class Scorer(Protocol):
    """Thread-safe. Either method may raise `ScorerUnavailableError`."""

    def model(self) -> ModelInfo:
        """The model last known to be serving; cheap enough to call for every batch."""

    def score(self, texts: Sequence[str], *, explain: bool = False) -> Scores:
        """Score any number of texts, all with one model. A bad text fails only its own row."""
