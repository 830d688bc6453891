"""Showing measurements: a table or JSON, and the HTML report."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from rich.console import Console
from rich.table import Column
from rich.table import Table as Grid
from rich.text import Text

from modstream.command_line import write_utf8
from modstream.errors import InputError
from modstream.json_codec import to_json
from modstream_trainer.data.datasets import Dataset
from modstream_trainer.evaluation.metrics import Evaluation, groups
from modstream_trainer.evaluation.tables import Table, tables

_PIPED_WIDTH = 200  # so that a name is not folded where nothing limits the line


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("results").add_argument
    add("--by", action="append", default=[], metavar="COLUMN", help="also for each of its values")
    add("--json", action="store_true", help="print the figures as JSON")
    add("--report", type=Path, metavar="FILE.html", help="write charts and the worst errors")


def check(arguments: Namespace, data: Dataset) -> None:
    """Refuse now what would otherwise fail after the long work."""
    if not data and (arguments.by or arguments.report or arguments.json):
        raise InputError("--by, --json and --report need texts to test on: see --split and --test")
    for column in arguments.by:
        groups(data, column)
    if report := arguments.report:
        if report.suffix.lower() not in (".html", ".htm"):
            raise InputError(f"--report {report}: the name must end in .html")
        if not report.parent.is_dir():
            raise InputError(f"--report {report}: there is no folder {report.parent}")


def show(evaluation: Evaluation, arguments: Namespace) -> None:
    summary = evaluation.summary(arguments.by)
    if arguments.json:
        write_utf8(to_json(summary) + b"\n")
    else:
        for table in tables(summary):
            _print(table)
    if arguments.report:
        from modstream_trainer.evaluation.report import render  # slow to import

        page = render(evaluation, tables(summary))
        arguments.report.write_text(page, "utf-8", errors="replace")


def _print(table: Table) -> None:
    first, *others = table.header
    columns = (Column(name, justify="right", no_wrap=True) for name in others)
    grid = Grid(Column(first, overflow="fold"), *columns, box=None, pad_edge=False)
    for row in table.rows:
        grid.add_row(*(Text("".join(filter(str.isprintable, cell))) for cell in row))
    console = Console()
    if not console.is_terminal:
        console.width = _PIPED_WIDTH
    console.print(Text(table.title, "bold"), grid, "")
