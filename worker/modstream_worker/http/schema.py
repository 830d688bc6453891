"""The body of `POST /v1/moderate`, and its limits."""

from codecs import BOM_UTF8
from collections.abc import Sequence
from http import HTTPStatus
from typing import Annotated, Any, NamedTuple

import msgspec
from msgspec import Meta, Struct

from modstream.errors import InputError
from modstream.failure import Failure
from modstream.fields import Fields
from modstream.item import Item
from modstream.json_codec import from_json
from modstream_worker.http.responses import RefusalError

MAX_BODY_BYTES = 4 << 20  # room for the longest text with every character escaped
MAX_ITEMS = 1_000
MAX_FIELDS = 10_000
MAX_FIELD_CHARACTERS = 100  # a field's name is repeated in each of its hits


class ModerateRequest(Struct):
    """Exactly one of `text`, `texts`, `record` and `records`."""

    text: Annotated[
        Any, Meta(description="A string, or strings by field name", examples=["今天天气不错"])
    ] = None
    texts: Annotated[
        list[Any] | None, Meta(description="Each is a string, or has `text`, `id` and `surface`")
    ] = None
    record: Annotated[
        Any, Meta(description="A whole record, read as the worker reads its topic")
    ] = None
    records: list[Any] | None = None
    id: Annotated[Any, Meta(description="Echoed; for `text`, or a `record` without one")] = None
    surface: Annotated[Any, Meta(description="For those that name none")] = None
    explain: Annotated[bool, Meta(description="Add the spans that drove the score")] = False
    mask: Annotated[bool, Meta(description="Add the text with hits starred out")] = False
    echo: Annotated[bool, Meta(description="Add the text")] = False

    def __post_init__(self) -> None:
        inputs = (self.text, self.texts, self.record, self.records)
        if sum(part is not None for part in inputs) != 1:
            raise ValueError("send one of `text`, `texts`, `record` and `records`")


class ParsedRequest(NamedTuple):
    """What a request asks for, without the rest of its body."""

    items: list[Item | Failure]
    extras: dict[str, bool]  # for `moderate_many`
    is_list: bool


def parse_request(body: bytes, fields: Fields) -> ParsedRequest:
    """Raises `InputError` or `RefusalError`. One bad item becomes a `Failure` instead."""
    try:
        request = msgspec.convert(from_json(body.removeprefix(BOM_UTF8)), ModerateRequest)
    except ValueError as error:
        raise InputError(f"bad request body: {error}") from None
    _require_at_most(len(request.texts or request.records or ()), MAX_ITEMS, "texts or records")
    if request.texts is not None:
        items = [_listed_text(each) for each in request.texts]
    elif request.records is not None:
        items = [fields.read(each) for each in request.records]
    elif request.record is not None:
        items = [fields.read(request.record, request.id)]
    else:
        items = [Item.read(request.text, request.id)]
    _check_fields(items)
    extras = {"explain": request.explain, "mask": request.mask, "echo": request.echo}
    is_list = request.text is None and request.record is None
    return ParsedRequest([_on_surface(item, request.surface) for item in items], extras, is_list)


def _listed_text(entry: object) -> Item | Failure:
    if isinstance(entry, dict):
        return Item.read(entry.get("text"), entry.get("id"), entry.get("surface"))
    return Item.read(entry)


def _on_surface(item: Item | Failure, surface: object) -> Item | Failure:
    if surface is not None and isinstance(item, Item) and not item.has_surface:
        return Item.read(item.text, item.id, surface, item.kept)
    return item


def _check_fields(items: Sequence[Item | Failure]) -> None:
    named = [item.text for item in items if isinstance(item, Item) and isinstance(item.text, dict)]
    _require_at_most(sum(map(len, named)), MAX_FIELDS, "fields in a request")
    longest = max((len(field) for texts in named for field in texts), default=0)
    _require_at_most(longest, MAX_FIELD_CHARACTERS, "characters in a field's name")


def _require_at_most(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise RefusalError(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, f"send at most {limit:,} {what}")
