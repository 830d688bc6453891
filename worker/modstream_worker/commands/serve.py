"""`modstream serve`: moderation over HTTP."""

import argparse
import asyncio
import signal
import sys

from modstream_worker.commands.overrides import (
    add_override_arguments,
    overridden_address,
    overridden_settings,
)
from modstream_worker.http.access import required_key
from modstream_worker.http.app import build_app
from modstream_worker.http.batcher import Batcher
from modstream_worker.http.server import listen, serve
from modstream_worker.scoring.factory import open_moderator
from modstream_worker.telemetry.health import Health, serve_health
from modstream_worker.telemetry.logs import configure_logging


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--host", help="default: MODSTREAM_HTTP__HOST, or 127.0.0.1")
    parser.add_argument("--port", type=int, help="default: MODSTREAM_HTTP__PORT, or 8080")
    add_override_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # start-up may wait for Triton
    settings = overridden_settings(arguments)
    http = overridden_address(settings.http, arguments)
    api_key = required_key(http)
    configure_logging(settings.log_level)
    health = Health()
    with (
        serve_health(settings.metrics, alive=lambda: True, ready=lambda: health.model.up),
        open_moderator(settings, health) as moderator,
        listen(http.host, http.port) as listener,
    ):
        fields = settings.input.fields(settings.output.kept_paths)
        batcher = Batcher(moderator, settings.batch, settings.max_characters)
        app = build_app(batcher, fields, api_key, health.model)
        asyncio.run(serve(listener, app, http.idle_seconds))
    return 0
