"""Routes, the API key, and the mapping of every problem to a status and `{"error": …}`."""

import asyncio
import hmac
import logging
from collections.abc import Mapping
from functools import partial
from http import HTTPStatus
from importlib.resources import files
from time import perf_counter

from aiohttp import web
from aiohttp.typedefs import Handler

from modstream.errors import InputError, ScorerUnavailableError
from modstream.failure import Cause, Failure
from modstream.json_codec import to_json
from modstream_worker.http.batcher import Batcher, OverloadedError
from modstream_worker.http.schema import MAX_BODY_BYTES, MAX_TEXTS, openapi_document, parse_request
from modstream_worker.telemetry import metrics
from modstream_worker.telemetry.health import Dependency

log = logging.getLogger(__name__)

_MODERATE = "/v1/moderate"
_UPLOAD_SECONDS = 30
_RETRY_SOON = {"Retry-After": "1"}
_FAILURE_STATUS = {
    Cause.TOO_LONG: HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
    Cause.MODEL_FAILED: HTTPStatus.UNPROCESSABLE_ENTITY,
}
_PAGE = {
    "/": ("index.html", "text/html"),
    "/page.js": ("page.js", "text/javascript"),
    "/page.css": ("page.css", "text/css"),
}
_PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
}


def build_app(batcher: Batcher, api_key: str | None, model: Dependency) -> web.Application:
    app = web.Application(client_max_size=MAX_BODY_BYTES, middlewares=[_timed, _errors_as_json])
    app.router.add_post(_MODERATE, _Moderate(batcher, api_key).handle)
    app.router.add_get("/healthz", _constant(b"", "text/plain"))
    app.router.add_get("/readyz", partial(_ready, model))
    document = to_json(openapi_document(needs_key=bool(api_key)))
    app.router.add_get("/openapi.json", _constant(document, "application/json"))
    for path, (name, content_type) in _PAGE.items():
        content = files(__package__).joinpath("page", name).read_bytes()
        app.router.add_get(path, _constant(content, content_type))
    return app


class _Moderate:
    def __init__(self, batcher: Batcher, api_key: str | None) -> None:
        self._batcher = batcher
        self._api_key = api_key

    async def handle(self, request: web.Request) -> web.Response:
        if not self._is_authorized(request):
            problem = "send the API key as `Authorization: Bearer KEY`"
            return _problem(HTTPStatus.UNAUTHORIZED, problem, {"WWW-Authenticate": "Bearer"})
        self._batcher.require_room()  # before the body takes up memory
        async with asyncio.timeout(_UPLOAD_SECONDS):
            body = parse_request(await request.read())
        items = body.items()
        if len(items) > MAX_TEXTS:
            problem = f"send at most {MAX_TEXTS:,} texts in a request"
            return _problem(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, problem)
        results = await self._batcher.moderate(
            items, explain=body.explain, mask=body.mask, echo=body.echo
        )
        if body.texts is not None:
            return _json({"results": results})
        [result] = results
        if isinstance(result, Failure):
            return _json(result, _FAILURE_STATUS.get(result.cause, HTTPStatus.BAD_REQUEST))
        return _json(result)

    def _is_authorized(self, request: web.Request) -> bool:
        if not self._api_key:
            return True
        scheme, _, key = request.headers.get("Authorization", "").partition(" ")
        sent = key.strip().encode(errors="replace")
        return scheme.lower() == "bearer" and hmac.compare_digest(sent, self._api_key.encode())


@web.middleware
async def _timed(request: web.Request, handler: Handler) -> web.StreamResponse:
    started = perf_counter()
    response = await handler(request)
    if request.path == _MODERATE:
        metrics.HTTP_REQUEST.labels(int(response.status)).observe(perf_counter() - started)
    return response


@web.middleware
async def _errors_as_json(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except InputError as error:
        return _problem(HTTPStatus.BAD_REQUEST, str(error))
    except web.RequestPayloadError:
        return _problem(HTTPStatus.BAD_REQUEST, "the body is damaged")
    except TimeoutError:
        return _problem(HTTPStatus.REQUEST_TIMEOUT, "the body did not arrive in time")
    except OverloadedError:
        return _problem(HTTPStatus.TOO_MANY_REQUESTS, "too much work is waiting", _RETRY_SOON)
    except ScorerUnavailableError:
        return _problem(HTTPStatus.SERVICE_UNAVAILABLE, "the model is unavailable", _RETRY_SOON)
    except web.HTTPRequestEntityTooLarge as error:
        return _problem(error.status, f"the body is over {MAX_BODY_BYTES:,} bytes")
    except web.HTTPException as error:
        allowed = {name: value for name, value in error.headers.items() if name == "Allow"}
        return _problem(error.status, error.reason.lower(), allowed)
    except Exception:
        log.exception("a request failed")
        return _problem(HTTPStatus.INTERNAL_SERVER_ERROR, "internal error")


async def _ready(model: Dependency, _: web.Request) -> web.Response:
    return web.Response(status=HTTPStatus.OK if model.up else HTTPStatus.SERVICE_UNAVAILABLE)


def _constant(content: bytes, content_type: str) -> Handler:
    async def handle(_: web.Request) -> web.Response:
        return web.Response(
            body=content, content_type=content_type, charset="utf-8", headers=_PAGE_HEADERS
        )

    return handle


def _json(
    value: object, status: int = HTTPStatus.OK, headers: Mapping[str, str] | None = None
) -> web.Response:
    return web.json_response(body=to_json(value), status=status, headers=headers)


def _problem(status: int, error: str, headers: Mapping[str, str] | None = None) -> web.Response:
    return _json({"error": error}, status, headers)
