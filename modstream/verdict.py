"""What moderating one item gives: an action, and the reasons for it."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

Action = Literal["pass", "review", "block"]
ACTIONS: tuple[Action, ...] = ("pass", "review", "block")  # mildest first
BUNDLED_CATEGORIES = ("abuse", "ads", "fraud", "gambling", "sexual", "self_harm")


class Hit(Struct, frozen=True, omit_defaults=True, repr_omit_defaults=True, gc=False):
    """A listed term, or the name of a detector or rule, and where in the text as sent it hit.

    Offsets count code points, end exclusive.
    """

    term: str
    start: int
    end: int
    field: str | None = None


class Evidence(Struct, frozen=True, omit_defaults=True, repr_omit_defaults=True, gc=False):
    """A span that drove the model's score, and its share of the evidence."""

    start: int
    end: int
    weight: float
    field: str | None = None


class Reason(
    Struct, frozen=True, kw_only=True, omit_defaults=True, repr_omit_defaults=True, gc=False
):
    """Why a text is reviewed or blocked: the model's score, a listed term, or a rule."""

    kind: Literal["model", "term", "rule"]
    category: str | None = None
    action: Action
    field: str | None = None
    rule: str | None = None  # the name of the list or rule
    score: float | None = None
    threshold: float | None = None
    quoted: bool = False  # not blocked, since the writer's own words do not call for it


class Source(Struct, frozen=True, gc=False):
    topic: str
    partition: int
    offset: int


class Verdict(Struct, kw_only=True, omit_defaults=True, repr_omit_defaults=True, gc=False):
    """Fields left at their default stay out of the JSON."""

    id: str | int | None = None
    label: str
    score: float
    action: Action
    reasons: tuple[Reason, ...]  # severest first
    scores: dict[str, float]
    hits: tuple[Hit, ...]
    model: str
    policy: str
    time: str
    surface: str | int | None = None
    kept: dict[str, Any] | None = None
    source: Source | None = None
    text: str | dict[str, str] | None = None
    masked: str | dict[str, str] | None = None
    spans: list[Evidence] | None = None
    truncated: bool = False  # too large for its topic, so most of its bulk was left out
    changed: bool = False  # sent by a backfill, in place of a verdict with `previous_action`
    previous_action: Action | None = None

    def add_reasons(self, reasons: Iterable[Reason]) -> None:
        """Keeps them in order, and `action` equal to the first one's."""
        self.reasons = tuple(sorted((*self.reasons, *reasons), key=_severest_first))
        self.action = self.reasons[0].action if self.reasons else "pass"


def _severest_first(reason: Reason) -> tuple[int, float]:
    return -ACTIONS.index(reason.action), -(reason.score or 0)


def iso_time(utc: datetime) -> str:
    """As verdicts and decisions write it: `2027-01-02T08:00:00.123Z`."""
    return utc.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def combined(by_field: Mapping[str, Verdict]) -> Verdict:
    """One verdict for several texts: the highest scores, and every reason under its field."""
    parts = by_field.items()
    worst = max(by_field.values(), key=lambda part: (part.label == "sensitive", part.score))
    verdict = replace(
        worst,
        score=max(part.score for _, part in parts),
        scores={name: max(part.scores[name] for _, part in parts) for name in worst.scores},
        reasons=(),
        hits=tuple(replace(hit, field=field) for field, part in parts for hit in part.hits),
    )
    verdict.add_reasons(replace(r, field=field) for field, part in parts for r in part.reasons)
    if worst.masked is not None:
        verdict.masked = {field: str(part.masked) for field, part in parts}
    if worst.spans is not None:
        verdict.spans = [replace(s, field=field) for field, part in parts for s in part.spans or ()]
    return verdict
