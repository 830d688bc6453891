"""The last stage: copies of the student are fine-tuned on labels, and their weights averaged."""

from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import torch
from augment import Augmenter, Levers
from corpus import Row

from modstream.engines.cores import usable_cores
from modstream_trainer.fitting import fit
from modstream_trainer.model import Model
from modstream_trainer.training import Schedule

COPIES = 2
PASSES = 2
LEVERS = Levers(
    ordinary=8000, swaps=0.2, composed=1, counter_speech=4, in_context=0.12, disguised=0.25
)
SCHEDULE = Schedule(epochs=1, batch_size=64, learning_rate=4e-4, head_learning_rate=8e-4)


def finish(student: Path, rows: list[Row]) -> Model:
    # The teacher has covered these sources well, so each copy needs only a share of them.
    side = [row for row in rows if row.source in ("tweets", "suspect")]
    main = [row for row in rows if row.source not in ("tweets", "suspect")]
    shares = [main + side[seed::COPIES] for seed in range(COPIES)]
    with ProcessPoolExecutor(COPIES, get_context("spawn")) as pool:
        copies = list(pool.map(partial(_fine_tuned, student), shares, range(COPIES)))
    model = Model.load(student)
    model.network.load_state_dict(
        {name: torch.stack([copy[name] for copy in copies]).mean(0) for name in copies[0]}
    )
    return model


def _fine_tuned(student: Path, rows: list[Row], seed: int) -> dict[str, torch.Tensor]:
    torch.set_num_threads(max(1, usable_cores() // COPIES))
    model = Model.load(student)
    schedule = replace(SCHEDULE, seed=seed, checkpoint=student.with_name(f"copy-{seed}.checkpoint"))
    fit(model, Augmenter(rows).examples(LEVERS, PASSES, seed), None, schedule)
    return model.network.cpu().state_dict()
