"""One record to moderate, from any source, and the one place that validates it."""

from collections.abc import Collection
from typing import Any, Self

from msgspec import Struct

from modstream.errors import InputError
from modstream.failure import Cause, Failure

Name = str | int  # an id or a surface

_NAME_TYPES = frozenset({str, int, type(None)})


class ItemError(InputError):
    """An item's parts are missing or of the wrong type."""

    def __init__(self, cause: Cause, message: str) -> None:
        super().__init__(message)
        self.cause = cause


class Item(Struct, repr_omit_defaults=True, gc=False):
    """`text` is one text, or several by the name of their field. Raises `ItemError`."""

    text: str | dict[str, str]
    id: Name | None = None
    surface: Name | None = None  # selects thresholds and lists in the policy
    kept: dict[str, Any] | None = None  # copied into the verdict

    def __post_init__(self) -> None:
        if type(self.id) not in _NAME_TYPES:
            self.id = _unwrapped(self.id, "id")
        if type(self.surface) not in _NAME_TYPES:
            self.surface = _unwrapped(self.surface, "surface")
        if not isinstance(self.text, str):
            _check_named_texts(self.text)

    @classmethod
    def read(
        cls,
        text: Any,
        id: Any = None,
        surface: Any = None,
        kept: dict[str, Any] | None = None,
        **extra: Any,
    ) -> Self | Failure:
        """For values that a sender chose: what is wrong with them comes back as a `Failure`."""
        try:
            return cls(text, id, surface, kept, **extra)
        except ItemError as error:
            return Failure(error.cause, str(error), valid_id(id))

    @property
    def texts(self) -> Collection[str]:
        return (self.text,) if isinstance(self.text, str) else self.text.values()

    @property
    def has_surface(self) -> bool:
        return self.surface not in (None, "")

    @property
    def characters(self) -> int:
        return len(self.text) if isinstance(self.text, str) else sum(map(len, self.texts))


def valid_id(value: object) -> Name | None:
    """The id under which to report a failure: None if it is itself at fault."""
    try:
        return Item("", value).id  # type: ignore[arg-type]
    except ItemError:
        return None


def _unwrapped(value: object, part: str) -> Name:
    """MongoDB writes its ids as `{"$oid": "…"}` or `{"$numberLong": "…"}`."""
    if isinstance(value, dict) and value.keys() in ({"$oid"}, {"$numberLong"}):
        [value] = value.values()
    if isinstance(value, str | int) and not isinstance(value, bool):
        return value
    raise ItemError(Cause.WRONG_TYPE, f"the {part} is not a string or an integer")


def _check_named_texts(texts: object) -> None:
    if texts is None or texts == {}:
        raise ItemError(Cause.NO_TEXT, "the text is missing or null")
    if not isinstance(texts, dict) or not all(
        isinstance(field, str) and isinstance(text, str) for field, text in texts.items()
    ):
        raise ItemError(Cause.WRONG_TYPE, "the text is not a string")
