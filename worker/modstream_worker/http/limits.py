"""Bounds on what clients can hold: connections, bytes of bodies, and time to send or receive."""

import asyncio
import resource
from collections.abc import Sequence
from contextlib import suppress
from http import HTTPStatus

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from modstream_worker.http.responses import OverloadedError, RefusalError, errors_as_json

MAX_CONNECTIONS = 1024
SHARED_BODY_BYTES = 32 << 20
OWN_BODY_BYTES = 32 << 10  # a body this small takes none of the shared bytes, so it always fits
TRANSFER_SECONDS = 30


class Limits:
    """What one application's clients hold. A connection is busy unless it waits for its client."""

    def __init__(self) -> None:
        open_files, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
        spare = MAX_CONNECTIONS if open_files == resource.RLIM_INFINITY else open_files * 3 // 4
        self._max_connections = min(MAX_CONNECTIONS, spare)
        self._busy: set[web.RequestHandler] = set()
        self._shared_bytes: dict[web.RequestHandler, int] = {}

    def make_room(self, connections: Sequence[web.RequestHandler]) -> None:
        """Before one more is accepted: at the limit, drops the oldest that is not busy."""
        if len(connections) >= self._max_connections:
            for connection in connections:
                transport = connection.transport
                if connection not in self._busy and transport and not transport.is_closing():
                    transport.abort()
                    break

    @web.middleware
    async def track(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        connection = request.protocol
        self._busy.add(connection)
        try:
            response = await handler(request)
            self._busy.discard(connection)
            await _send(request, response)
            return response
        finally:
            self._busy.discard(connection)
            self._shared_bytes.pop(connection, None)

    async def read_body(self, request: web.Request, max_bytes: int) -> bytes:
        connection, body = request.protocol, bytearray()
        _require_at_most(request.content_length or 0, max_bytes)
        self._busy.discard(connection)
        try:
            async with asyncio.timeout(TRANSFER_SECONDS):
                async for chunk in request.content.iter_any():
                    body += chunk
                    _require_at_most(len(body), max_bytes)
                    if len(body) > OWN_BODY_BYTES:
                        self._hold(connection, len(body))
        except TimeoutError:
            problem = "the body did not arrive in time"
            raise RefusalError(HTTPStatus.REQUEST_TIMEOUT, problem) from None
        except (web.RequestPayloadError, ConnectionError):
            raise RefusalError(HTTPStatus.BAD_REQUEST, "the body is damaged") from None
        if len(self._busy) >= self._max_connections * 7 // 8:  # the rest is for probes
            raise OverloadedError
        self._busy.add(connection)
        return bytes(body)

    def _hold(self, connection: web.RequestHandler, size: int) -> None:
        self._shared_bytes[connection] = size
        if sum(self._shared_bytes.values()) > SHARED_BODY_BYTES:
            raise OverloadedError


LIMITS = web.AppKey("limits", Limits)


def bounded_app(*, outer: Sequence[Middleware] = ()) -> web.Application:
    """An application for `serve`, whose errors are JSON. `outer` middlewares see those answers."""
    limits = Limits()
    app = web.Application(middlewares=[limits.track, *outer, errors_as_json])
    app[LIMITS] = limits
    return app


async def read_body(request: web.Request, max_bytes: int) -> bytes:
    """The only way to read a body within the limits. Raises `RefusalError`."""
    return await request.config_dict[LIMITS].read_body(request, max_bytes)


def _require_at_most(size: int, max_bytes: int) -> None:
    if size > max_bytes:
        problem = f"the body is over {max_bytes:,} bytes"
        raise RefusalError(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, problem)


async def _send(request: web.Request, response: web.StreamResponse) -> None:
    """aiohttp would keep an answer for ever for a client that does not read it."""
    with suppress(ConnectionError):
        try:
            async with asyncio.timeout(TRANSFER_SECONDS):
                await response.prepare(request)
                await response.write_eof()
        except TimeoutError:
            if request.transport:
                request.transport.abort()
