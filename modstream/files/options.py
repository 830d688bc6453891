"""Options for reading a file whose format, encoding or columns cannot be detected."""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Literal, Self, get_args

Format = Literal["text", "csv", "tsv", "json", "jsonl", "xlsx", "parquet"]


@dataclass(frozen=True)
class FileOptions:
    format: Format | None = None
    encoding: str | None = None
    text_column: str | Sequence[str] | None = None
    id_column: str | None = None
    surface_column: str | None = None
    keep: Sequence[str] = ()
    sheet: str | None = None

    @property
    def text_columns(self) -> Sequence[str]:
        return [self.text_column] if isinstance(self.text_column, str) else self.text_column or ()

    @property
    def headerless(self) -> bool:
        """Whether columns are chosen by number, which means that there is no header."""
        return bool(self.text_columns) and all(map(str.isdecimal, self.text_columns))

    @staticmethod
    def add_arguments(parser: ArgumentParser) -> None:
        add = parser.add_argument_group("reading files").add_argument
        add("--format", choices=get_args(Format), help="default: from the file's suffix")
        add("--encoding", metavar="NAME", help="such as utf-8, utf-16, gbk or big5")
        add(
            "--text-column",
            action="append",
            metavar="NAME",
            help="a column's name, a JSON path (blocks.*.text), or a number if there is no header; "
            "repeat it for several",
        )
        add("--id-column", metavar="NAME", help="default: id, else the position")
        add("--surface-column", metavar="NAME", help="default: surface")
        add("--sheet", metavar="NAME", help="which sheet of a workbook")

    @classmethod
    def from_arguments(cls, arguments: Namespace) -> Self:
        names = {field.name for field in fields(cls)}
        return cls(**{name: value for name, value in vars(arguments).items() if name in names})
