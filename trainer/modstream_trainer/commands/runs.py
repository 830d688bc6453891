"""The options of the commands that train."""

import random
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path

from modstream.errors import InputError
from modstream_trainer.commands import options
from modstream_trainer.training.runs import Run

_FEWEST_TEXTS = 10


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="a new folder")
    add = parser.add_argument_group(
        "training", "An interrupted run resumes from DIR.checkpoint when it is started again."
    ).add_argument
    add("--epochs", type=options.count, metavar="N")
    add("--batch-size", type=options.count, metavar="N", help="texts per batch on each GPU")
    add("--accumulate", type=options.count, metavar="N", help="batches per step (default: 1)")
    add("--learning-rate", type=options.share, metavar="RATE")
    add("--precision", choices=["no", "fp16", "bf16"], help="mixed (default: bf16 on a GPU)")
    add("--device", choices=["cuda"], help="stop unless there is a GPU (default: use one if any)")
    add("--seed", type=options.non_negative, default=0, metavar="N")
    add("--workers", type=options.non_negative, metavar="N", help="processes that prepare batches")


def add_cpu_graph_switch(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--no-cpu-graph",
        dest="cpu_graph",
        action="store_false",
        help="leave the CPU graph for `export` to add",
    )


def run_of(arguments: Namespace) -> Run:
    given = vars(arguments)
    return Run(**{field.name: given[field.name] for field in fields(Run) if field.name in given})


def hold_out(texts: Sequence[str], most: int, seed: int) -> tuple[list[str], list[str]]:
    """Texts to train on, and up to a tenth of them to measure on."""
    if len(texts) < _FEWEST_TEXTS:
        raise InputError(f"{len(texts)} distinct texts are too few to learn from")
    shuffled, count = random.Random(seed).sample(texts, len(texts)), min(most, len(texts) // 10)
    return shuffled[count:], shuffled[:count]
