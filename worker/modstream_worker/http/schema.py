"""The bodies of `POST /v1/moderate`, their limits, and the OpenAPI document made from them."""

from importlib.metadata import version
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from modstream.errors import InputError
from modstream.failure import Failure
from modstream.fields import Fields
from modstream.item import Item
from modstream.json_codec import from_json
from modstream.scoring import MAX_TEXT_CHARACTERS
from modstream.verdict import Verdict

MAX_BODY_BYTES = 4 << 20  # room for the longest text with every character escaped
MAX_TEXTS = 1_000


_FIELDS = Fields()


class Problem(Struct):
    """Why a whole request got no answer."""

    error: str


class ModerateRequest(Struct):
    """Either `text` or `texts`, each of which is a string or has `text`, `id` and `surface`."""

    text: Annotated[Any, Meta(examples=["今天天气不错"])] = None
    texts: list[Any] | None = None
    id: Annotated[Any, Meta(description="Echoed; for `text` only")] = None
    surface: Annotated[Any, Meta(description="For the texts that name none")] = None
    explain: Annotated[bool, Meta(description="Add the spans that drove the score")] = False
    mask: Annotated[bool, Meta(description="Add the text with hits starred out")] = False
    echo: Annotated[bool, Meta(description="Add the text")] = False

    def __post_init__(self) -> None:
        if (self.text is None) == (self.texts is None):
            raise ValueError("send either `text` or `texts`")

    def items(self) -> list[Item | Failure]:
        records = [{"text": self.text, "id": self.id}] if self.texts is None else self.texts
        return [self._item({"text": each} if isinstance(each, str) else each) for each in records]

    def _item(self, record: object) -> Item | Failure:
        if isinstance(record, dict) and record.get("surface") in (None, ""):
            record = record | {"surface": self.surface}
        return _FIELDS.read(record)


def parse_request(body: bytes) -> ModerateRequest:
    try:
        return msgspec.convert(from_json(body.removeprefix(b"\xef\xbb\xbf")), ModerateRequest)
    except ValueError as error:
        raise InputError(f"bad request body: {error}") from None


_PROBLEMS = {
    400: "The body is not a valid request",
    401: "The API key is missing or wrong",
    408: "The body did not arrive in time",
    413: f"Over {MAX_BODY_BYTES >> 20} MiB, {MAX_TEXTS} texts or {MAX_TEXT_CHARACTERS} characters",
    422: "The model failed on this text",
    429: "Too much work is waiting; see Retry-After",
    503: "The model is unavailable; see Retry-After",
}


def openapi_document(*, needs_key: bool) -> dict[str, Any]:
    (request, verdict, failure, problem), schemas = msgspec.json.schema_components(
        [ModerateRequest, Verdict, Failure, Problem], ref_template="#/components/schemas/{name}"
    )
    results = {
        "description": "The answer to `texts`: one result each, in order",
        "type": "object",
        "required": ["results"],
        "properties": {"results": {"type": "array", "items": {"oneOf": [verdict, failure]}}},
    }
    responses = {"200": _body("A verdict, or results", {"oneOf": [verdict, results]})}
    responses |= {str(code): _body(meaning, problem) for code, meaning in _PROBLEMS.items()}
    operation = {
        "operationId": "moderate",
        "summary": "Moderate one text or many",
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
