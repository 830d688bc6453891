"""`modstream backfill`: moderate part of the input topic again, then exit."""

import argparse
from collections import Counter
from collections.abc import Mapping
from contextlib import closing
from itertools import chain

from rich.console import Console
from rich.progress import Progress

from modstream.verdict import ACTIONS
from modstream_worker.kafka.topic_range import RangeReader, TopicRange, open_range
from modstream_worker.kafka.topics import Topic, wait_for_topics
from modstream_worker.scoring.factory import open_moderator
from modstream_worker.settings import Settings, load_settings
from modstream_worker.stream.pipeline import Pipeline
from modstream_worker.stream.processor import Processor
from modstream_worker.stream.publisher import Publisher
from modstream_worker.telemetry import metrics
from modstream_worker.telemetry.logs import configure_logging

_CHECK_SECONDS = 1.0


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Topics, model and policy are the worker's: see docs/settings.md."
    TopicRange.add_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    settings, wanted = load_settings(), TopicRange.from_arguments(arguments)
    configure_logging("WARNING")
    kafka = settings.kafka
    topics = wait_for_topics(kafka, kafka.written_topics)
    with open_range(kafka, kafka.input_topic, wanted) as reader:
        if reader.total:
            _moderate(reader, settings, topics)
    print(_summary())
    return 0


def _moderate(reader: RangeReader, settings: Settings, topics: Mapping[str, Topic]) -> None:
    with open_moderator(settings) as moderator, Progress(console=Console(stderr=True)) as progress:
        task = progress.add_task(settings.kafka.input_topic, total=reader.total)
        processor = Processor(settings, moderator, topics)
        with closing(Pipeline(processor, Publisher(settings.kafka), settings.batch)) as pipeline:
            for records in reader.batches(settings.batch.max_records):
                while not pipeline.wait_for_room(_CHECK_SECONDS):
                    pass
                pipeline.submit(records, offsets={})
                progress.update(task, completed=reader.done)
            while not pipeline.drain(_CHECK_SECONDS):
                pass
        progress.update(task, completed=reader.done)


def _summary() -> str:
    counts = Counter(dict.fromkeys((*ACTIONS, "dead letters"), 0))
    for family in chain(metrics.VERDICTS.collect(), metrics.DEAD_LETTERS.collect()):
        for sample in family.samples:
            counts[sample.labels.get("action", "dead letters")] += int(sample.value)
    return ", ".join(f"{name}: {count:,}" for name, count in counts.items())
