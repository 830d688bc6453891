"""What a user can say about a file when it does not speak for itself."""

from argparse import ArgumentParser, Namespace
from dataclasses import dataclass, fields
from typing import Literal, Self, get_args

Format = Literal["text", "csv", "tsv", "jsonl", "xlsx"]


@dataclass(frozen=True)
class FileOptions:
    format: Format | None = None
    encoding: str | None = None
    text_column: str | None = None
    id_column: str | None = None
    sheet: str | None = None

    @staticmethod
    def add_arguments(parser: ArgumentParser) -> None:
        group = parser.add_argument_group("reading files")
        group.add_argument(
            "--format", choices=get_args(Format), help="default: from the name and the first line"
        )
        group.add_argument("--encoding", metavar="NAME", help="such as utf-8, utf-16, gbk or big5")
        group.add_argument(
            "--text-column",
            metavar="NAME",
            help="a column's name, a JSON path (data.body), or a number if there is no header",
        )
        group.add_argument("--id-column", metavar="NAME", help="default: id, else the position")
        group.add_argument("--sheet", metavar="NAME", help="which sheet of a workbook")

    @classmethod
    def from_arguments(cls, arguments: Namespace) -> Self:
        return cls(**{field.name: getattr(arguments, field.name) for field in fields(cls)})
