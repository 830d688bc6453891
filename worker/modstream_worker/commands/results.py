"""How the results of `classify` and `compare` leave the program."""

import logging
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable

from modstream.command_line import write_utf8
from modstream.json_codec import to_json

SOME_RECORDS_FAILED = 1


def add_shared_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--surface", metavar="NAME", help="for the records that name none")
    parser.add_argument(
        "--keep",
        action="append",
        default=[],
        metavar="NAME",
        help="a column or JSON path to copy into the verdict; repeat it for several",
    )
    parser.add_argument("--echo", action="store_true", help="add the text to the JSON")
    parser.add_argument(
        "--output",
        choices=["table", "json"],
        help="default: a table on a terminal, else JSON Lines",
    )


def show_notes() -> None:
    """On standard error: what was noticed in the file, and each word list's count."""
    logging.basicConfig(format="%(message)s")
    logging.getLogger("modstream.policy.loading").setLevel(logging.INFO)


def wants_table(arguments: Namespace) -> bool:
    if sys.stdout is None:
        return False
    return arguments.output == "table" if arguments.output else sys.stdout.isatty()


def write_json_lines(values: Iterable[object]) -> None:
    write_utf8(b"".join([to_json(value) + b"\n" for value in values]))


def exit_status(failed: int, total: int) -> int:
    if not failed:
        return 0
    print(f"modstream: {failed:,} of {total:,} records got no verdict", file=sys.stderr)
    return SOME_RECORDS_FAILED
