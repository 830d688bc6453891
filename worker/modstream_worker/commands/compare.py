"""`modstream compare`: which verdicts a new model or policy would flip."""

import argparse
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from modstream.engine import Engine
from modstream.errors import InputError
from modstream.failure import Failure
from modstream.files import FileOptions, read_records
from modstream.item import Item
from modstream.moderator import Moderator
from modstream.verdict import ACTIONS, Verdict
from modstream_worker.commands import results
from modstream_worker.commands.overrides import add_override_arguments, overridden_settings
from modstream_worker.commands.read_ahead import ReadAhead
from modstream_worker.commands.table import Table
from modstream_worker.decoders import Decoder, Skip
from modstream_worker.kafka.topic_range import TopicRange, open_range
from modstream_worker.scoring.factory import open_moderator
from modstream_worker.settings import Settings

Batch = Sequence[Item | Failure]
Pair = tuple[Verdict | Failure, Verdict | Failure]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument(
        "file", nargs="?", type=Path, metavar="FILE", help="as for classify; - is standard input"
    )
    source.add_argument("--topic", metavar="NAME", help="read without joining any group")
    add_override_arguments(parser)
    parser.add_argument("--new-model", type=Path, metavar="DIR", help="the model to try")
    parser.add_argument("--new-policy", type=Path, metavar="FILE", help="the policy to try")
    results.add_shared_arguments(parser)
    FileOptions.add_arguments(parser)
    TopicRange.add_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    if not (arguments.new_model or arguments.new_policy):
        raise InputError("nothing to compare with: give --new-model, --new-policy or both")
    results.show_notes()
    settings = overridden_settings(arguments)
    batches = _batches(arguments, settings)
    table = Table("before", "after") if results.wants_table(arguments) else None
    echo = arguments.echo or bool(table)
    tally = _Tally()
    with open_moderator(settings, archive_policy=False) as before:
        after = Moderator(
            Engine(arguments.new_model, settings.device) if arguments.new_model else before.scorer,
            arguments.new_policy or settings.policy,
            cache=None if arguments.new_model else before.cache,  # one model scores only once
        )
        for batch in batches:
            old = before.moderate_many(batch, arguments.surface, echo=echo)
            new = after.moderate_many(batch, arguments.surface, echo=echo)
            notable = [pair for pair in zip(old, new, strict=True) if tally.count(*pair)]
            if table:
                table.add(notable)
            else:
                results.write_json_lines(map(_as_json, notable))
    print(tally.summary(), file=sys.stderr)
    return results.exit_status(tally.failed, tally.failed + tally.actions.total())


def _batches(arguments: argparse.Namespace, settings: Settings) -> Iterable[Batch]:
    wanted = TopicRange.from_arguments(arguments)
    if arguments.topic:
        decoder = Decoder(settings.input, keep=arguments.keep or settings.output.kept_paths)
        return _topic_batches(settings, decoder, arguments.topic, wanted)
    if wanted != TopicRange():
        raise InputError("--from, --to and --partition need --topic")
    return ReadAhead(read_records(arguments.file, FileOptions.from_arguments(arguments)))


def _topic_batches(
    settings: Settings, decoder: Decoder, topic: str, wanted: TopicRange
) -> Iterator[Batch]:
    with open_range(settings.kafka, topic, wanted) as reader:
        for records in reader.batches(settings.batch.max_records):
            yield [entry for entry in map(decoder.decode, records) if not isinstance(entry, Skip)]


def _as_json(pair: Pair) -> object:
    failure = next((result for result in pair if isinstance(result, Failure)), None)
    return failure or {"id": pair[0].id, "before": pair[0], "after": pair[1]}


class _Tally:
    def __init__(self) -> None:
        self.actions: Counter[tuple[str, str]] = Counter()
        self.relabelled = 0
        self.failed = 0

    def count(self, before: Verdict | Failure, after: Verdict | Failure) -> bool:
        """Counts the pair, and returns whether it failed or changed."""
        if isinstance(before, Failure) or isinstance(after, Failure):
            self.failed += 1
            return True
        self.actions[before.action, after.action] += 1
        self.relabelled += before.label != after.label
        return (before.action, before.label) != (after.action, after.label)

    def summary(self) -> str:
        total = self.actions.total()
        flipped = total - sum(self.actions[action, action] for action in ACTIONS)
        lines = [
            f"{flipped:,} of {total:,} actions change ({flipped / max(total, 1):.2%}), "
            f"and {self.relabelled:,} labels.",
            "before \\ after" + "".join(f"{action:>10}" for action in ACTIONS),
        ]
        for old in ACTIONS:
            lines.append(
                f"{old:<14}" + "".join(f"{self.actions[old, new]:>10,}" for new in ACTIONS)
            )
        return "\n".join(lines)
