"""The recipes' input files, whose formats are fixed, and how their rows are divided."""

import csv
from hashlib import sha256
from pathlib import Path
from typing import Literal

CORPUS = Path(__file__).parents[2] / "corpus"  # in a checkout; wheels leave it out

Part = Literal["train", "dev", "test"]


def read_table(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t" if path.suffix == ".tsv" else ","))


def read_column(path: Path, name: str = "text") -> list[str]:
    return [row[name] for row in read_table(path)]


def read_folder(name: str) -> list[dict[str, str]]:
    """The rows of every table in one folder of the project's corpus."""
    return [row for path in sorted((CORPUS / name).glob("*.tsv")) for row in read_table(path)]


def text_hash(text: str) -> str:
    """Joins the project's labels to public rows, whatever their order, without copying them."""
    return sha256(text.encode()).hexdigest()[:16]


def part_of(key: str, test_tenths: int = 1, dev_tenths: int = 1) -> Part:
    tenth = sha256(key.encode()).digest()[1] % 10
    return "test" if tenth < test_tenths else "dev" if tenth < test_tenths + dev_tenths else "train"


def half_of(text: str) -> Part:
    """For real traffic that is only measured on: half to choose by, half for final figures."""
    return "test" if sha256(text.encode()).digest()[0] % 2 else "dev"
