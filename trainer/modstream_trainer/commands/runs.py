"""What the commands that train have in common: their options, checkpoint and output."""

import hashlib
import random
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Sequence
from dataclasses import fields, replace
from pathlib import Path

from torch import nn

from modstream.errors import InputError
from modstream_trainer.commands import options
from modstream_trainer.export.staging import staged
from modstream_trainer.models.model import Model
from modstream_trainer.training.loop import Schedule

_FEWEST_TEXTS = 10
# These may change between a run and its resumption.
_INCIDENTAL = {"run", "out", "workers", "report", "json", "by", "cpu_graph"}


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
    add("--seed", type=options.whole, default=0, metavar="N")
    add("--workers", type=options.whole, metavar="N", help="processes that prepare batches")


def add_cpu_graph_switch(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--no-cpu-graph",
        dest="cpu_graph",
        action="store_false",
        help="leave the CPU graph for `export` to add",
    )


def schedule(
    arguments: Namespace, defaults: Schedule, start: nn.Module, data: Iterable[object]
) -> Schedule:
    """The user's choices over `defaults`, with a checkpoint tied to them, `start` and `data`."""
    given = {name: value for name, value in vars(arguments).items() if value is not None}
    settings = sorted((name, value) for name, value in given.items() if name not in _INCIDENTAL)
    identity = hashlib.sha256(repr(settings).encode())
    for item in data:
        identity.update(ascii(item).encode())
    for weights in start.state_dict().values():
        identity.update(weights.cpu().contiguous().numpy())
    chosen = {field.name: given[field.name] for field in fields(Schedule) if field.name in given}
    return replace(
        defaults, **chosen, checkpoint=_checkpoint(arguments), identity=identity.hexdigest()
    )


def hold_out(texts: Sequence[str], most: int, seed: int) -> tuple[list[str], list[str]]:
    """Texts to train on, and up to a tenth of them to measure on."""
    if len(texts) < _FEWEST_TEXTS:
        raise InputError(f"{len(texts)} distinct texts are too few to learn from")
    shuffled, count = random.Random(seed).sample(texts, len(texts)), min(most, len(texts) // 10)
    return shuffled[count:], shuffled[:count]


def save(model: Model, texts: Sequence[str], arguments: Namespace) -> None:
    with staged(arguments.out) as folder:
        model.save(folder)
        if arguments.cpu_graph:
            from modstream_trainer.export.cpu_graph import (
                add_cpu_graph,  # a GPU host may lack its tools
            )

            add_cpu_graph(folder, texts)
    drop_checkpoint(arguments)


def drop_checkpoint(arguments: Namespace) -> None:
    _checkpoint(arguments).unlink(missing_ok=True)


def _checkpoint(arguments: Namespace) -> Path:
    return Path(f"{arguments.out.resolve()}.checkpoint")
