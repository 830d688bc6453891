"""`modstream review`: the review console."""

import argparse
import asyncio
import signal
import sys
from contextlib import ExitStack, closing
from functools import partial
from getpass import getpass

from modstream_worker.commands.overrides import overridden_address
from modstream_worker.decoders import Decoder
from modstream_worker.http.server import listen, serve
from modstream_worker.kafka.topics import wait_for_topics
from modstream_worker.review import background
from modstream_worker.review.access import Access, reviewer_entry
from modstream_worker.review.app import build_app
from modstream_worker.review.database import Database
from modstream_worker.review.evidence import Explainer
from modstream_worker.review.intake import consume_verdicts
from modstream_worker.review.outbox import publish
from modstream_worker.review.queue import Queue
from modstream_worker.review.upkeep import upkeep
from modstream_worker.settings import load_settings, read_secret
from modstream_worker.telemetry.health import serve_health
from modstream_worker.telemetry.logs import configure_logging


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Topics, input format and model are the worker's: see docs/review.md."
    parser.add_argument("--host", help="default: MODSTREAM_REVIEW__HOST, or 127.0.0.1")
    parser.add_argument("--port", type=int, help="default: MODSTREAM_REVIEW__PORT, or 8090")
    parser.add_argument(
        "--hash-password",
        metavar="NAME",
        help="ask for a password, print this reviewer's entry for MODSTREAM_REVIEW__REVIEWERS, "
        "and exit",
    )


def run(arguments: argparse.Namespace) -> int:
    if arguments.hash_password is not None:
        password = getpass() if sys.stdin.isatty() else sys.stdin.readline().rstrip("\r\n")
        print(reviewer_entry(arguments.hash_password, password))
        return 0
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # start-up may wait for Kafka
    settings = load_settings()
    review = overridden_address(settings.review, arguments)
    access, kafka = Access(review), settings.kafka
    configure_logging(settings.log_level)
    with ExitStack() as stack:
        database = stack.enter_context(closing(Database(read_secret(review.database_url, None))))
        topics = {*kafka.input_topics, *kafka.verdict_topics.values(), kafka.decisions_topic}
        wait_for_topics(kafka, topics)
        listener = stack.enter_context(listen(review.host, review.port))
        queue, explainer = Queue(database), Explainer(settings)
        tasks: dict[str, background.Task] = {
            "intake": partial(consume_verdicts, database, settings, Decoder(settings.input)),
            "outbox": partial(publish, database, kafka, queue.decided),
            "upkeep": partial(upkeep, database, review),
            "evidence": explainer.keep_open,
        }
        alive = stack.enter_context(background.running(tasks))
        if review.metrics_port is not None:
            # Always ready: reviewers can go on while Kafka or the model is down.
            probes = settings.metrics.model_copy(update={"port": review.metrics_port})
            stack.enter_context(serve_health(probes, alive=alive, ready=lambda: True))
        asyncio.run(serve(listener, build_app(database, queue, explainer, access)))
    return 0
