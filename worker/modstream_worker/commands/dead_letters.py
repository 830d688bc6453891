"""`modstream dead-letters`: list, summarise or replay the records that got no verdict."""

import argparse
import base64
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from itertools import chain

from kafka.consumer.fetcher import ConsumerRecord

from modstream.command_line import write_utf8
from modstream.errors import InputError
from modstream.failure import Cause
from modstream.json_codec import to_json
from modstream_worker.kafka.topic_range import TopicRange, open_range
from modstream_worker.settings import load_settings
from modstream_worker.stream.dead_letters import DeadLetter, LetterWithRecord
from modstream_worker.stream.replay import replay
from modstream_worker.telemetry.logs import configure_logging


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "action",
        nargs="?",
        choices=("summary", "list", "replay"),
        default="summary",
        help="count by reason (default), print as JSON Lines, or send to their input topic again",
    )
    parser.add_argument(
        "--reason", action="append", choices=list(map(str, Cause)), help="may be repeated"
    )
    parser.add_argument("--values", action="store_true", help="also list the original values")
    TopicRange.add_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    settings, wanted = load_settings(), TopicRange.from_arguments(arguments)
    kafka = settings.kafka
    configure_logging("CRITICAL")
    skipped: list[str] = []
    with open_range(kafka, kafka.dead_letter_topic, wanted) as reader:
        letters = _matching(chain.from_iterable(reader.batches()), arguments.reason, skipped)
        if arguments.action == "list":
            _print_each(letters, arguments.values)
        elif arguments.action == "summary":
            _print_summary(letters)
        else:
            sent, left = replay(settings, letters)
            for topic, count in sent.items():
                print(f"replayed {count:,} to {topic}")
            skipped += left
    for problem in skipped:
        print(f"skipped: {problem}", file=sys.stderr)
    return 1 if skipped else 0


def _matching(
    records: Iterable[ConsumerRecord], reasons: list[str] | None, unreadable: list[str]
) -> Iterator[LetterWithRecord]:
    for record in records:
        try:
            letter = DeadLetter.read(record)
        except InputError as error:
            unreadable.append(str(error))
            continue
        if not reasons or letter.reason in reasons:
            yield letter, record


def _print_each(letters: Iterable[LetterWithRecord], with_values: bool) -> None:
    for letter, record in letters:
        entry = {
            "time": _time(record.timestamp),
            "partition": record.partition,
            "offset": record.offset,
            "reason": letter.reason,
            "detail": letter.detail,
            "source": letter.source,
            "whole": letter.whole,
        }
        if with_values and letter.whole:
            try:
                entry["value"] = None if record.value is None else record.value.decode()
            except UnicodeDecodeError:
                entry["value_base64"] = base64.b64encode(record.value).decode()
        write_utf8(to_json(entry) + b"\n")


def _print_summary(letters: Iterable[LetterWithRecord]) -> None:
    counts: Counter[str] = Counter()
    latest: dict[str, int] = {}
    for letter, record in letters:
        counts[letter.reason] += 1
        latest[letter.reason] = max(record.timestamp, latest.get(letter.reason, 0))
    print(f"{'reason':<20}{'count':>10}  latest")
    for reason, count in counts.most_common():
        print(f"{reason:<20}{count:>10,}  {_time(latest[reason])}")
    print(f"{'total':<20}{counts.total():>10,}")


def _time(timestamp_ms: int) -> str:
    return datetime.fromtimestamp(timestamp_ms / 1000, UTC).isoformat(timespec="seconds")
