"""Adds the recipe's levers one at a time, and scores each teacher on dev text.

The forum threads and the suspect ordinary sentences are kept out of every run, so they stand for
text unlike the training data. Run as: levers.py DATA [STEP ...]
"""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from random import Random

from sklearn.metrics import roc_auc_score

from modstream_trainer.models.model import Model
from modstream_trainer.recipes import corpus
from modstream_trainer.recipes.augment import Levers
from modstream_trainer.recipes.corpus import Row
from modstream_trainer.recipes.disguises import Disguises
from modstream_trainer.recipes.tables import HERE, read_column
from modstream_trainer.recipes.teacher import ENCODER, train_teacher

NONE = Levers(ordinary=0, swaps=0, composed=0, counter_speech=1, in_context=0, disguised=0)


def steps(train: list[Row]) -> Iterator[tuple[str, list[Row], Levers]]:
    def only(*sources: str) -> list[Row]:
        return [row for row in train if row.source in sources]

    public = [row._replace(target=float(row.public_label)) for row in only("cold")]
    yield "cold", public, NONE
    yield "second_opinions", only("cold"), NONE
    yield "swsr", only("cold", "swsr"), NONE
    levers = replace(NONE, ordinary=Levers.ordinary)
    yield "ordinary", only("cold", "swsr", "ordinary"), levers
    yield "written", train, levers
    for name in ("swaps", "composed", "counter_speech", "in_context", "disguised"):
        levers = replace(levers, **{name: getattr(Levers, name)})
        yield name, train, levers


def area_under_roc(model: Model, rows: list[Row]) -> float:
    logits = model.logits([row.text for row in rows])[:, 0]
    return 100 * roc_auc_score([row.target > 0.5 for row in rows], logits)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("steps", nargs="*")
    parser.add_argument("--encoder", default=ENCODER)
    arguments = parser.parse_args()

    rows = corpus.load(arguments.data)
    in_threads = set(read_column(HERE / "written/threads.tsv", "text"))
    train = [r for r in rows if not (r.dev or r.text in in_threads or r.source == "suspect")]
    settled = [row for row in rows if row.settled]
    threads = [row for row in settled if row.text in in_threads]
    disguises, rng = Disguises(row.text for row in train), Random(0)
    checks = {
        "COLD dev": [row for row in settled if row.dev and row.source == "cold"],
        "threads": threads,
        "suspect sentences": [row for row in settled if row.source == "suspect"],
        "disguised threads": [r._replace(text=disguises.any(r.text, rng)) for r in threads],
    }
    for name, used, levers in steps(train):
        if name in arguments.steps or not arguments.steps:
            model = train_teacher(arguments.encoder, used, levers, passes=1)
            areas = (f"{check} {area_under_roc(model, part):.1f}" for check, part in checks.items())
            print(f"+ {name}:", ", ".join(areas), flush=True)


if __name__ == "__main__":
    main()
