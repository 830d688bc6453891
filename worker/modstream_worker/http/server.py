"""Runs an application from `bounded_app` on a socket, until a signal stops it."""

import asyncio
import logging
import signal
import socket
from contextlib import closing
from ipaddress import ip_address

from aiohttp import web
from yarl import URL

from modstream_worker.http.limits import LIMITS, OWN_BODY_BYTES
from modstream_worker.settings import HttpSettings, SettingsError

log = logging.getLogger(__name__)

DRAIN_SECONDS = 20
_BACKLOG = 1024
_ACCEPTED_AT_ONCE = 32
_MAX_HEADERS = 64


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except (OSError, OverflowError) as error:
        raise SettingsError(f"cannot listen on {host}:{port}: {error}") from None
    # Bounds what asyncio reads from every connection before any handler can refuse it.
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2 * OWN_BODY_BYTES)
    return listener


async def serve(
    listener: socket.socket,
    app: web.Application,
    idle_seconds: float = HttpSettings().idle_seconds,
) -> None:
    """Until SIGTERM or SIGINT. Requests under way then have `DRAIN_SECONDS` to finish.

    A handler is cancelled when its client leaves.
    """
    loop, stopping = asyncio.get_running_loop(), asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(number, stopping.set)
    logging.getLogger("aiohttp.server").addFilter(_drop_request_bytes)
    runner = web.AppRunner(
        app,
        access_log=None,
        handler_cancellation=True,
        keepalive_timeout=idle_seconds,
        max_headers=_MAX_HEADERS,
        read_bufsize=OWN_BODY_BYTES,
        shutdown_timeout=DRAIN_SECONDS / 2,  # aiohttp waits this long twice
    )

    def accept() -> web.RequestHandler:
        assert runner.server
        app[LIMITS].make_room(runner.server.connections)
        return runner.server()

    await runner.setup()
    try:
        with closing(await loop.create_server(accept, sock=listener, backlog=_ACCEPTED_AT_ONCE)):
            listener.listen(_BACKLOG)  # asyncio has one number for both
            host, port, *_ = listener.getsockname()
            log.info("serving", extra={"url": str(URL.build(scheme="http", host=host, port=port))})
            await stopping.wait()
    finally:
        await runner.cleanup()


def _drop_request_bytes(record: logging.LogRecord) -> bool:
    """The exception for a malformed request quotes it, which may show a text or the key."""
    if record.exc_info:
        record.reason, record.exc_info = type(record.exc_info[1]).__name__, None
    return True
