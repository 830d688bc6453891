"""The bodies of `POST /v1/moderate`, their limits, and the OpenAPI document made from them."""

from codecs import BOM_UTF8
from collections.abc import Sequence
from http import HTTPStatus
from importlib.metadata import version
from typing import Annotated, Any, NamedTuple

import msgspec
from msgspec import Meta, Struct

from modstream.errors import InputError
from modstream.failure import Failure
from modstream.fields import Fields
from modstream.item import Item
from modstream.json_codec import from_json
from modstream.verdict import Verdict
from modstream_worker.http.responses import RefusalError

MAX_BODY_BYTES = 4 << 20  # room for the longest text with every character escaped
MAX_ITEMS = 1_000
MAX_FIELDS = 10_000
MAX_FIELD_CHARACTERS = 100  # a field's name is repeated in each of its hits


class Problem(Struct):
    """Why a whole request got no answer."""

    error: str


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
        if (
            sum(part is not None for part in (self.text, self.texts, self.record, self.records))
            != 1
        ):
            raise ValueError("send one of `text`, `texts`, `record` and `records`")


class Order(NamedTuple):
    """What a request asks for, without the rest of its body."""

    items: list[Item | Failure]
    extras: dict[str, bool]  # for `moderate_many`
    is_list: bool


def parse_request(body: bytes, fields: Fields) -> Order:
    """Raises `InputError` or `RefusalError`, unless the fault is one item's."""
    try:
        asked = msgspec.convert(from_json(body.removeprefix(BOM_UTF8)), ModerateRequest)
    except ValueError as error:
        raise InputError(f"bad request body: {error}") from None
    _require_at_most(len(asked.texts or asked.records or ()), MAX_ITEMS, "texts or records")
    if asked.texts is not None:
        items = [_listed_text(each) for each in asked.texts]
    elif asked.records is not None:
        items = [fields.read(each) for each in asked.records]
    elif asked.record is not None:
        items = [fields.read(asked.record, asked.id)]
    else:
        items = [Item.read(asked.text, asked.id)]
    _check_fields(items)
    extras = {"explain": asked.explain, "mask": asked.mask, "echo": asked.echo}
    is_list = asked.text is None and asked.record is None
    return Order([_on_surface(item, asked.surface) for item in items], extras, is_list)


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


_PROBLEMS = {
    400: "The body is not a valid request",
    401: "The API key is missing or wrong",
    408: "The body did not arrive in time",
    413: "The body, a list or a text is over its limit",
    422: "The model failed on this text",
    429: "Too much work is waiting; see Retry-After",
    503: "The model is unavailable; see Retry-After",
}


def openapi_document(*, needs_key: bool) -> dict[str, Any]:
    (request, verdict, failure, problem), schemas = msgspec.json.schema_components(
        [ModerateRequest, Verdict, Failure, Problem], ref_template="#/components/schemas/{name}"
    )
    results = {
        "description": "The answer to `texts` or `records`: one result each, in order",
        "type": "object",
        "required": ["results"],
        "properties": {"results": {"type": "array", "items": {"oneOf": [verdict, failure]}}},
    }
    responses = {"200": _body("A verdict, or results", {"oneOf": [verdict, results]})}
    responses |= {str(code): _body(meaning, problem) for code, meaning in _PROBLEMS.items()}
    operation = {
        "operationId": "moderate",
        "summary": "Moderate one text or record, or many",
        "requestBody": _body("What to moderate", request) | {"required": True},
        "responses": responses,
        "security": [{"key": []}] if needs_key else [],
    }
    return {
        "openapi": "3.1.0",
        "info": {"title": "modstream", "version": version("modstream")},
        "paths": {"/v1/moderate": {"post": operation}},
        "components": {
            "schemas": schemas,
            "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}},
        },
    }


def _body(description: str, schema: dict[str, Any]) -> dict[str, Any]:
    return {"description": description, "content": {"application/json": {"schema": schema}}}
