"""Moderation for Chinese-language communities: `Moderator().moderate("…")`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from modstream.errors import ModstreamError
    from modstream.failure import Failure
    from modstream.fields import Fields
    from modstream.item import Item
    from modstream.moderator import Moderator
    from modstream.verdict import Verdict

__all__ = ["Failure", "Fields", "Item", "Moderator", "ModstreamError", "Verdict"]

_MODULES = {
    "Failure": "modstream.failure",
    "Fields": "modstream.fields",
    "Item": "modstream.item",
    "Moderator": "modstream.moderator",
    "ModstreamError": "modstream.errors",
    "Verdict": "modstream.verdict",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that Triton's environment needs only the engine's libraries."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)
