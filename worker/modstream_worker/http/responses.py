"""Answers that every HTTP application here shares: JSON, errors as `{"error": …}`, and pages."""

import logging
from collections.abc import Mapping
from http import HTTPStatus
from importlib.resources.abc import Traversable
from pathlib import PurePath

from aiohttp import web
from aiohttp.typedefs import Handler

from modstream.errors import InputError
from modstream.json_codec import to_json

log = logging.getLogger(__name__)

RETRY_SOON = {"Retry-After": "1"}
_PAGE_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css"}
_PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
}


class RefusalError(Exception):
    """Ends a request with this status. The message goes to the client."""

    def __init__(self, status: int, message: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(message)
        self.status, self.headers = status, headers


class OverloadedError(RefusalError):
    def __init__(self) -> None:
        super().__init__(HTTPStatus.TOO_MANY_REQUESTS, "too much work is waiting", RETRY_SOON)


@web.middleware
async def errors_as_json(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except RefusalError as error:
        return _problem(error.status, str(error), error.headers)
    except InputError as error:
        return _problem(HTTPStatus.BAD_REQUEST, str(error))
    except web.HTTPError as error:
        allowed = {name: value for name, value in error.headers.items() if name == "Allow"}
        return _problem(error.status, error.reason.lower(), allowed)
    except Exception:
        log.exception("a request failed")
        return _problem(HTTPStatus.INTERNAL_SERVER_ERROR, "internal error")


def json_response(
    value: object, status: int = HTTPStatus.OK, headers: Mapping[str, str] | None = None
) -> web.Response:
    return web.json_response(body=to_json(value), status=status, headers=headers)


def static_handler(content: bytes, content_type: str) -> Handler:
    async def handle(_: web.Request) -> web.Response:
        return web.Response(
            body=content, content_type=content_type, charset="utf-8", headers=_PAGE_HEADERS
        )

    return handle


def add_page(app: web.Application, *files: Traversable) -> None:
    """Serves each file under its name, and `index.html` at the root."""
    for file in files:
        handler = static_handler(file.read_bytes(), _PAGE_TYPES[PurePath(file.name).suffix])
        app.router.add_get(f"/{file.name.removesuffix('index.html')}", handler)


def _problem(status: int, error: str, headers: Mapping[str, str] | None = None) -> web.Response:
    return json_response({"error": error}, status, headers)
