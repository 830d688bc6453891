"""`modstream classify`: moderate a file or standard input, with no service."""

import argparse
import sys
from functools import partial
from pathlib import Path

from modstream.engine import Engine
from modstream.failure import Failure
from modstream.files import FileOptions, read_records
from modstream.moderator import Moderator
from modstream_worker.commands import results
from modstream_worker.commands.garbage import collect_garbage_rarely
from modstream_worker.commands.read_ahead import ReadAhead, overlapped


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file",
        nargs="?",
        type=Path,
        metavar="FILE",
        help="text (one a line), CSV, TSV, JSON (Lines), xlsx or Parquet; default: standard input",
    )
    parser.add_argument("--model", type=Path, metavar="DIR", help="default: the bundled model")
    parser.add_argument("--policy", type=Path, metavar="FILE", help="thresholds and word lists")
    parser.add_argument("--device", default="cpu", help="cpu (the default) or cuda:N")
    parser.add_argument("--explain", action="store_true", help="add the spans behind each score")
    parser.add_argument("--mask", action="store_true", help="add the text with hits starred out")
    results.add_shared_arguments(parser)
    FileOptions.add_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    results.show_notes()
    if arguments.file is None and sys.stdin and sys.stdin.isatty():
        print("Type one text a line; Ctrl-D ends.", file=sys.stderr)
    batches = ReadAhead(read_records(arguments.file, FileOptions.from_arguments(arguments)))
    moderator = Moderator(Engine(arguments.model, arguments.device), arguments.policy)
    table = None
    if results.wants_table(arguments):
        from modstream_worker.commands.table import Table  # slow to import

        table = Table("action")
    moderate = partial(
        moderator.moderate_many,
        surfaces=arguments.surface,
        explain=arguments.explain,
        mask=arguments.mask,
        echo=arguments.echo or bool(table),
    )
    collect_garbage_rarely()
    failed = total = 0
    for answers in overlapped(moderate, batches):
        if table:
            table.add([[answer] for answer in answers])
        else:
            results.write_json_lines(answers)
        total += len(answers)
        failed += sum(isinstance(answer, Failure) for answer in answers)
    return results.exit_status(failed, total)
