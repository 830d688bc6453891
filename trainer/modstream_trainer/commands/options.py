"""Options that several commands share."""

import math
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from pathlib import Path

from modstream.files import FileOptions
from modstream.model.bundle import bundled_model
from modstream_trainer.data.labels import NOTHING
from modstream_trainer.data.reading import Row, label_name, read_rows

BUNDLED = "bundled"


def _number(kind: type, above: float, most: float, wanted: str) -> Callable[[str], float]:
    def parse(word: str) -> float:
        try:
            if above < kind(word) <= most:
                return kind(word)
        except ValueError:
            pass
        raise ArgumentTypeError(f"{word!r} is not {wanted}")

    return parse


count = _number(int, 0, math.inf, "a whole number above 0")
non_negative = _number(int, -1, 2**32 - 1, "a whole number")
share = _number(float, 0, 1, "a number above 0 and at most 1")
minority = _number(float, 0, 0.99, "a number between 0 and 0.99")


def model_folder(word: str) -> Path:
    return bundled_model() if word == BUNDLED else Path(word)


def add_files(parser: ArgumentParser, what: str) -> None:
    parser.add_argument(
        "files",
        nargs="+",
        type=Path,
        metavar="FILE",
        help=f"{what}: text, CSV, TSV, JSON, JSON Lines, xlsx, Parquet, or a folder of them",
    )
    FileOptions.add_arguments(parser)


def add_labelled_files(parser: ArgumentParser) -> None:
    add_files(parser, "labelled texts, or one text file per class")
    group = parser.add_argument_group("labels")
    group.add_argument(
        "--label-column",
        action="append",
        default=[],
        metavar="NAME",
        help="default: correction, else label; repeat it for one 0/1 column per category",
    )
    add_sensitive(group.add_argument)


def add_sensitive(add_argument: Callable[..., object]) -> None:
    add_argument(
        "--sensitive",
        action="append",
        default=[],
        type=label_name,
        metavar="LABEL",
        help=f"a label to flag (repeat it for more), or {NOTHING}",
    )


def add_sensitive_share(add_argument: Callable[..., object]) -> None:
    add_argument(
        "--sensitive-share",
        type=minority,
        metavar="SHARE",
        help="of live traffic, such as 0.05, to fit thresholds for (default: as in the data)",
    )


def add_model(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--model", type=model_folder, default=BUNDLED, metavar="DIR", help=f"default: {BUNDLED}"
    )
    parser.add_argument("--device", default="cpu", help="cpu (the default), cuda or cuda:N")


def labelled_rows(arguments: Namespace, files: list[Path], task: str | None) -> list[Row]:
    options = FileOptions.from_arguments(arguments)
    return read_rows(files, options, arguments.label_column, lists=task == "multi-label")
