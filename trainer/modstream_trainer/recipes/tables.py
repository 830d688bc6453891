"""The recipes' input files, whose formats are fixed."""

import csv
from pathlib import Path

HERE = Path(__file__).parents[2] / "corpus"


def read_table(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t" if path.suffix == ".tsv" else ","))


def read_column(path: Path, name: str) -> list[str]:
    return [row[name] for row in read_table(path)]
