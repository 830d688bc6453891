"""The OpenAPI document, made from the types that the service reads and writes."""

from importlib.metadata import version
from typing import Any

import msgspec
from msgspec import Struct

from modstream.failure import Failure
from modstream.verdict import Verdict
from modstream_worker.http.schema import ModerateRequest

_PROBLEMS = {
    400: "The body is not a valid request",
    401: "The API key is missing or wrong",
    408: "The body did not arrive in time",
    413: "The body, a list or a text is over its limit",
    422: "The model failed on this text",
    429: "Too much work is waiting; see Retry-After",
    503: "The model is unavailable; see Retry-After",
}


class Problem(Struct):
    """Why a whole request got no answer."""

    error: str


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
