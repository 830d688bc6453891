"""`modstream run`: the Kafka worker."""

import argparse
import logging
import signal
import sys
from collections.abc import Callable

from modstream_worker.commands.garbage import collect_garbage_rarely
from modstream_worker.kafka.topics import wait_for_topics
from modstream_worker.scoring.factory import open_moderator
from modstream_worker.settings import load_settings
from modstream_worker.stream.worker import Worker
from modstream_worker.telemetry.health import Health, serve_health
from modstream_worker.telemetry.logs import configure_logging

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Settings come from MODSTREAM_* environment variables: see docs/settings.md."


def run(arguments: argparse.Namespace) -> int:
    _on_stop_signal(sys.exit)  # start-up may wait for long, and has nothing to drain
    settings = load_settings()
    configure_logging(settings.log_level)
    kafka, health = settings.kafka, Health()
    start = kafka.start_time()  # before any wait, so that `now` skips nothing sent meanwhile
    with serve_health(
        settings.metrics,
        alive=health.pulse.alive,
        ready=lambda: health.kafka.up and health.model.up,
    ):
        wait_for_topics(kafka, {*kafka.input_topics, *kafka.written_topics}, health.kafka)
        with open_moderator(settings, health) as moderator:
            worker = Worker(settings, moderator, health, start)
            _on_stop_signal(worker.stop)
            collect_garbage_rarely()
            log.info("started", extra={"topic": kafka.input_topic, "delivery": kafka.delivery})
            worker.run()
    log.info("stopped")
    return 0


def _on_stop_signal(action: Callable[[], object]) -> None:
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: action())
