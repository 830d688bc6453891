"""Listening, and who may be listened to."""

import asyncio
import logging
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from ipaddress import ip_address

from aiohttp import web

from modstream.moderator import Moderator
from modstream_worker.http.app import build_app
from modstream_worker.http.batcher import Batcher
from modstream_worker.settings import BatchSettings, HttpSettings, SettingsError, read_secret
from modstream_worker.telemetry.health import Dependency

log = logging.getLogger(__name__)

_DRAIN_SECONDS = 20


def required_key(settings: HttpSettings) -> str | None:
    """The API key. Only loopback goes without one, unless the operator says otherwise."""
    if settings.api_key and settings.api_key_file:
        raise SettingsError("set MODSTREAM_HTTP__API_KEY or MODSTREAM_HTTP__API_KEY_FILE, not both")
    key = read_secret(settings.api_key, settings.api_key_file)
    if key is not None and not key.strip():
        raise SettingsError("MODSTREAM_HTTP__API_KEY or its file is blank")
    if not (key or settings.allow_anonymous or _is_loopback(settings.host)):
        raise SettingsError(
            f"listening on {settings.host} needs MODSTREAM_HTTP__API_KEY, "
            "or MODSTREAM_HTTP__ALLOW_ANONYMOUS=true"
        )
    return key and key.strip()


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def listen(settings: HttpSettings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        return socket.create_server((settings.host, settings.port), family=family)
    except (OSError, OverflowError) as error:
        raise SettingsError(f"cannot listen on {settings.host}:{settings.port}: {error}") from None


async def serve(
    listener: socket.socket,
    moderator: Moderator,
    batch: BatchSettings,
    api_key: str | None,
    model: Dependency,
) -> None:
    """Until SIGTERM or SIGINT; requests under way are then answered."""
    loop, stopping = asyncio.get_running_loop(), asyncio.Event()
    loop.set_default_executor(ThreadPoolExecutor(batch.in_flight))
    for number in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(number, stopping.set)
    logging.getLogger("aiohttp.server").addFilter(_drop_request_bytes)
    runner = web.AppRunner(
        build_app(Batcher(moderator, batch), api_key, model),
        access_log=None,
        handler_cancellation=True,
        shutdown_timeout=_DRAIN_SECONDS,
    )
    await runner.setup()
    try:
        site = web.SockSite(runner, listener, backlog=1024)
        await site.start()
        log.info("serving", extra={"url": site.name})
        await stopping.wait()
    finally:
        await runner.cleanup()


def _drop_request_bytes(record: logging.LogRecord) -> bool:
    """The exception for a malformed request quotes it, which may show a text or the key."""
    if record.exc_info:
        record.reason, record.exc_info = type(record.exc_info[1]).__name__, None
    return True
