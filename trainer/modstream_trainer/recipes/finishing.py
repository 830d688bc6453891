"""Fine-tuning copies of the student on labels, and averaging their weights."""

from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import torch

from modstream.runners.cores import usable_cores
from modstream_trainer.models.model import Model
from modstream_trainer.recipes.augment import Augmenter, Levers
from modstream_trainer.recipes.corpus import Row
from modstream_trainer.training.loop import Schedule
from modstream_trainer.training.supervised import fit

Weights = dict[str, torch.Tensor]

COPIES = 2
BROAD = Levers(8000, swaps=0.2, composed=1, counter_speech=4, in_context=0.12, disguised=0.25)
NARROW = Levers(3000, swaps=0.1, composed=0, counter_speech=2, in_context=0, disguised=0.25)


def broaden(student: Path, rows: list[Row], out: Path) -> Model:
    """On every source. The teacher has covered two of them well, so the copies share those out."""
    side = [row for row in rows if row.source in ("tweets", "suspect")]
    main = [row for row in rows if row.source not in ("tweets", "suspect")]
    shares = [main + side[seed::COPIES] for seed in range(COPIES)]
    return _averaged(student, _copies(student, shares, BROAD, 2, 4e-4, out))


def sharpen(student: Path, rows: list[Row], out: Path) -> Model:
    """Mostly on real comments, which our own outweigh in `broaden`; then part of the way back."""
    real = [row for row in rows if row.source in ("cold", "ordinary")]
    written = [row for row in rows if row.source == "written"]
    shares = [real + written[seed :: 2 * COPIES] for seed in range(COPIES)]
    copies = _copies(student, shares, NARROW, 1, 3e-4, out)
    return _averaged(student, [*copies, Model.load(student).network.cpu().state_dict()])


def _copies(
    student: Path, shares: list[list[Row]], levers: Levers, passes: int, rate: float, out: Path
) -> list[Weights]:
    schedule = Schedule(epochs=1, batch_size=64, learning_rate=rate, head_learning_rate=2 * rate)
    schedules = [
        replace(schedule, seed=seed, checkpoint=Path(f"{out}-{seed}.checkpoint"))
        for seed in range(COPIES)
    ]
    with ProcessPoolExecutor(COPIES, get_context("spawn")) as pool:
        return list(pool.map(partial(_fine_tuned, student, levers, passes), shares, schedules))


def _fine_tuned(
    student: Path, levers: Levers, passes: int, rows: list[Row], schedule: Schedule
) -> Weights:
    torch.set_num_threads(max(1, usable_cores() // COPIES))
    model = Model.load(student)
    fit(model, Augmenter(rows).examples(levers, passes, schedule.seed), None, schedule)
    return model.network.cpu().state_dict()


def _averaged(student: Path, copies: Sequence[Weights]) -> Model:
    model = Model.load(student)
    model.network.load_state_dict(
        {name: torch.stack([copy[name] for copy in copies]).mean(0) for name in copies[0]}
    )
    return model
