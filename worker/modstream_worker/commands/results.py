"""One result for each record, and how results leave the program."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Sequence

from modstream.files import BadRecord, Record
from modstream.json_codec import to_json
from modstream.moderator import Moderator
from modstream.verdict import Refusal, Verdict, identified

SOME_RECORDS_FAILED = 1


def moderate_records(
    moderator: Moderator,
    batch: Sequence[Record | BadRecord],
    surface: str | None,
    *,
    explain: bool = False,
    mask: bool = False,
    echo: bool = False,
) -> list[Verdict | Refusal]:
    """`surface` applies to the records that name none."""
    good = [record for record in batch if isinstance(record, Record)]
    surfaces = [record.surface or surface for record in good]
    texts = [record.text for record in good]
    results = iter(moderator.moderate_many(texts, surfaces, explain=explain, mask=mask))
    return [
        identified(next(results), record.id, record.text if echo else None)
        if isinstance(record, Record)
        else Refusal(id=record.id, error=record.error)
        for record in batch
    ]


def add_shared_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--surface", metavar="NAME", help="for the records that name none")
    parser.add_argument("--echo", action="store_true", help="add the text to the JSON")
    parser.add_argument(
        "--output",
        choices=["table", "json"],
        help="default: a table on a terminal, else JSON Lines",
    )


def wants_table(arguments: Namespace) -> bool:
    return arguments.output == "table" if arguments.output else sys.stdout.isatty()


def write_json_lines(values: Iterable[object]) -> None:
    sys.stdout.buffer.write(b"".join([to_json(value) + b"\n" for value in values]))
    sys.stdout.buffer.flush()


def exit_status(failed: int, total: int) -> int:
    if not failed:
        return 0
    print(f"modstream: {failed:,} of {total:,} records got no verdict", file=sys.stderr)
    return SOME_RECORDS_FAILED
