"""Finds an item's parts in a JSON-like document, by paths such as `blocks.*.text`."""

from collections.abc import Iterator, Sequence
from typing import Any

from modstream.failure import Cause, Failure
from modstream.item import Item, Name, valid_id

EACH = "*"  # in a path, every element of a list


class Fields:
    """The paths to an item's parts. With several text paths, or a `*`, paths name the texts.

    A path that leads nowhere, or to null, is skipped; a document with no text at all fails.
    """

    def __init__(
        self,
        text: Sequence[str] = ("text",),
        id: str = "id",
        surface: str = "surface",
        keep: Sequence[str] = (),
    ) -> None:
        self._text_names = ", ".join(text)
        self._texts = [path.split(".") for path in text]
        self._one_text = self._texts[0] if len(text) == 1 and EACH not in self._texts[0] else None
        self._id, self._surface = id.split("."), surface.split(".")
        self._keep = [path.split(".") for path in keep]

    def read(self, document: object, fallback_id: Name | None = None) -> Item | Failure:
        if type(document) is not dict:
            return Failure(Cause.WRONG_TYPE, "the record is not a JSON object", fallback_id)
        if (identifier := _follow(document, self._id)) is None:
            identifier = fallback_id
        if self._one_text:
            text = _follow(document, self._one_text)
            if text is not None and type(text) is not str:
                return _not_a_string(self._text_names, identifier)
        else:
            text = {}
            for path in self._texts:
                for field, value in _matches(document, path):
                    if type(value) is not str:
                        return _not_a_string(field, identifier)
                    text[field] = value
        if not text and text != "":
            error = f"{self._text_names} is missing or null"
            return Failure(Cause.NO_TEXT, error, valid_id(identifier))
        kept = None
        if self._keep:
            kept = {field: v for path in self._keep for field, v in _matches(document, path)}
        return Item.read(text, identifier, _follow(document, self._surface), kept)


def _not_a_string(field: str, identifier: object) -> Failure:
    return Failure(Cause.WRONG_TYPE, f"{field} is not a string", valid_id(identifier))


def _follow(value: Any, path: Sequence[str]) -> Any:
    for step in path:
        if type(value) is dict:
            value = value.get(step)
        elif type(value) is list and step.isdecimal() and int(step) < len(value):
            value = value[int(step)]
        else:
            return None
    return value


def _matches(value: Any, path: list[str], trail: tuple[str, ...] = ()) -> Iterator[tuple[str, Any]]:
    """Each value at `path`, under its actual path."""
    plain = path[: path.index(EACH)] if EACH in path else path
    value, trail = _follow(value, plain), (*trail, *plain)
    if value is None:
        return
    rest = path[len(plain) + 1 :]
    if len(plain) == len(path):
        yield ".".join(trail), value
    elif type(value) is list:
        for index, element in enumerate(value):
            yield from _matches(element, rest, (*trail, str(index)))
    else:  # a lone element, sent without its list, must not escape moderation
        yield from _matches(value, rest, trail)
