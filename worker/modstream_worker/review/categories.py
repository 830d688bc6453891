"""What a verdict's categories mean for the queue, and what a decision says about a text."""

from collections.abc import Mapping
from typing import Any

from modstream.verdict import BUNDLED_CATEGORIES

SELF_HARM = "self_harm"
BUNDLED = BUNDLED_CATEGORIES
NORMAL = "normal"
SENSITIVE = "sensitive"  # harmful, in no particular category

StoredVerdict = Mapping[str, Any]  # as JSON has it


def flagged(verdict: StoredVerdict) -> list[str]:
    """The categories of its reasons, severest first."""
    named = (reason.get("category") for reason in verdict["reasons"])
    return list(dict.fromkeys(filter(None, named)))


def choices(verdict: StoredVerdict) -> list[str]:
    """The model's categories, in its own order, and then any that only the policy names."""
    return [
        name for name in dict.fromkeys([*verdict["scores"], *flagged(verdict)]) if name != NORMAL
    ]


def label(action: str, category: str | None) -> str:
    """A writer at risk is passed and offered help, yet the model was right to flag them."""
    if action == "pass" and category != SELF_HARM:
        return NORMAL
    return category or SENSITIVE
