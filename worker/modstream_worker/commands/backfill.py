"""`modstream backfill`: moderate part of the input topics again, then exit."""

import argparse
import time
from collections import Counter
from contextlib import closing
from math import ceil

from rich.console import Console
from rich.progress import Progress

from modstream.errors import InputError
from modstream_worker.decoders import Decoder
from modstream_worker.kafka.topic_range import RangeReader, TopicRange, open_range
from modstream_worker.kafka.topics import wait_for_topics
from modstream_worker.scoring.factory import open_moderator
from modstream_worker.settings import load_settings
from modstream_worker.stream.backfill import BackfillRouter, CorrectionRouter, Totals
from modstream_worker.stream.history import History
from modstream_worker.stream.pipeline import Pipeline
from modstream_worker.stream.processor import Processor
from modstream_worker.stream.publisher import Publisher
from modstream_worker.telemetry.logs import configure_logging

_CHECK_SECONDS = 1.0
_BURST_SECONDS = 0.1  # a batch holds the records that `--rate` allows in this time


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Topics, model and policy are the worker's: see docs/settings.md."
    parser.add_argument(
        "--changed",
        action="store_true",
        help="send only verdicts that differ from the published ones, also to where those went",
    )
    parser.add_argument(
        "--rate", type=float, metavar="N", help="most records a second; default: no limit"
    )
    parser.add_argument(
        "--topic", action="append", metavar="NAME", help="may be repeated; default: every input"
    )
    TopicRange.add_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    settings, wanted = load_settings(), TopicRange.from_arguments(arguments)
    kafka = settings.kafka
    names = dict.fromkeys(arguments.topic or kafka.input_topics)
    if unknown := [name for name in names if name not in kafka.input_topics]:
        raise InputError(f"--topic: {unknown[0]} is not in MODSTREAM_KAFKA__INPUT_TOPIC")
    if arguments.rate is not None and not 0 < arguments.rate < float("inf"):
        raise InputError("--rate must be a number above 0")
    configure_logging("WARNING")
    topics = wait_for_topics(kafka, kafka.written_topics)
    decoder = Decoder(settings.input, settings.output.kept_paths)
    totals = Totals()
    with open_moderator(settings) as moderator:
        for name in names:
            with open_range(kafka, name, wanted) as reader:
                if not reader.total:
                    continue
                history = History(kafka, wanted, reader.spans)
                if arguments.changed:
                    history.read_verdicts()
                kind = CorrectionRouter if arguments.changed else BackfillRouter
                router = kind(kafka, topics, history)
                processor = Processor(decoder, moderator, router, settings.output)
                pipeline = Pipeline(processor, Publisher(kafka), settings.batch, totals.add)
                with closing(pipeline):
                    _feed(pipeline, name, reader, settings.batch.max_records, arguments.rate)
    print(_listed(totals.sent))
    if totals.skipped:
        print(f"not sent: {_listed(totals.skipped)}")
    return 0


def _feed(
    pipeline: Pipeline, name: str, reader: RangeReader, size: int, rate: float | None
) -> None:
    """Submits the whole range, and returns once it is published."""
    if rate:
        size = min(size, ceil(rate * _BURST_SECONDS))
    with Progress(console=Console(stderr=True)) as progress:
        task = progress.add_task(name, total=reader.total)
        due = time.monotonic()
        for records in reader.batches(size):
            time.sleep(max(0, due - time.monotonic()))
            while not pipeline.wait_for_room(_CHECK_SECONDS):
                pass
            if rate:  # counted from now, so that a stall is not made up for in a burst
                due = time.monotonic() + len(records) / rate
            pipeline.submit(records, offsets={})
            progress.update(task, completed=reader.done)
        while not pipeline.drain(_CHECK_SECONDS):
            pass
        progress.update(task, completed=reader.done)


def _listed(counts: Counter[str]) -> str:
    return ", ".join(f"{name}: {count:,}" for name, count in counts.items())
