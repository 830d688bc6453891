"""What moderating one text gives: a verdict, or a failure that says why there is none."""

from dataclasses import dataclass
from typing import Literal

from msgspec import Struct

from modstream.scoring import MAX_TEXT_CHARACTERS, Status

Action = Literal["pass", "review", "block"]
ACTIONS: tuple[Action, ...] = ("pass", "review", "block")  # mildest first


class Hit(Struct, frozen=True, gc=False):
    """A listed term, and the code points of the text as sent that spell it, end exclusive."""

    term: str
    start: int
    end: int


class Evidence(Struct, frozen=True, gc=False):
    """A span that drove the model's score, and its share of the evidence."""

    start: int
    end: int
    weight: float


class Source(Struct, frozen=True, gc=False):
    topic: str
    partition: int
    offset: int


class Verdict(Struct, kw_only=True, omit_defaults=True, repr_omit_defaults=True, gc=False):
    """Fields left at None stay out of the JSON. The caller fills in `id`, `source` and `text`."""

    id: str | int | None = None
    label: str
    score: float
    action: Action
    scores: dict[str, float]
    hits: tuple[Hit, ...]
    model: str
    policy: str
    source: Source | None = None
    text: str | None = None
    masked: str | None = None
    spans: list[Evidence] | None = None


_ERRORS = {
    Status.TOO_LONG: f"the text is longer than {MAX_TEXT_CHARACTERS:,} characters",
    Status.NOT_UTF8: "the text is not UTF-8",
    Status.MODEL_FAILED: "the model failed on this text",
}


@dataclass(frozen=True)
class Failure:
    """Has no label and no action, so that it cannot be mistaken for a pass."""

    status: Status

    @property
    def error(self) -> str:
        return _ERRORS[self.status]


class Refusal(Struct, kw_only=True, omit_defaults=True):
    """What stands in a verdict's place, in JSON, for a record that has none."""

    id: str | int | None = None
    error: str


def identified(
    result: Verdict | Failure, record_id: str | int | None, echoed_text: str | None
) -> Verdict | Refusal:
    if isinstance(result, Failure):
        return Refusal(id=record_id, error=result.error)
    result.id, result.text = record_id, echoed_text
    return result
