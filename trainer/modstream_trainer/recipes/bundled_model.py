"""Builds the bundled model from release 0.1.0's, which knew only abuse.

OUT/teacher is BERT-base, fine-tuned on short examples. OUT/widened is the starting model with all
six categories. Each OUT/branch-N trains on from there, also on the teacher's answers. OUT/bundle is
the mean of the branches, with thresholds, early exits and the CPU graph. Started again, the recipe
resumes or keeps a stage only if its examples and settings are still the same.
"""

import argparse
import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import compress
from pathlib import Path
from random import Random

import numpy as np
import torch

from modstream.errors import InputError
from modstream.model.bundle import Bundle
from modstream_trainer.models.categories import add_categories
from modstream_trainer.models.model import Model
from modstream_trainer.models.vocabulary import fit_vocabulary
from modstream_trainer.recipes import corpus, teaching
from modstream_trainer.recipes.augment import Augmenter
from modstream_trainer.recipes.operating_point import set_operating_point
from modstream_trainer.recipes.tables import CORPUS, text_hash
from modstream_trainer.training.distilling import drop_dropout
from modstream_trainer.training.exits import add_exits
from modstream_trainer.training.loop import Schedule
from modstream_trainer.training.noise import NO_NOISE, Noise
from modstream_trainer.training.rehearsal import with_present_answers
from modstream_trainer.training.runs import Run, record_data
from modstream_trainer.training.supervised import Examples, fit

BRANCHES = 2
SCHEDULE = Schedule(epochs=1, batch_size=128, learning_rate=4e-4)
NOISE = Noise(swapped=0.06, shifted=0.5)
WINDOW_OVERLAP = 32
PUBLIC_SETS = "cold swsr ordinary reviews davidson forums abuse spam self-harm checks"
_IDENTITY = "examples and settings"


def train_teacher(examples: Examples, run: Run) -> Model:
    model = teaching.new_teacher(examples.texts)
    return _stage(model, examples, lambda: examples, teaching.SCHEDULE, run)


def widen(start: Path, examples: Examples, run: Run) -> Model:
    model = Model.load(start)
    model.spec = replace(
        model.spec,
        labels=corpus.CATEGORIES[:1],
        sensitive=corpus.CATEGORIES[:1],
        normalizer=corpus.NORMALIZER,
        windowing=replace(model.spec.windowing, overlap=WINDOW_OVERLAP),
        data=(("starting bundle", Bundle.open(start).digest),),
    )

    def prepare() -> Examples:
        rehearsed = with_present_answers(model, examples)
        add_categories(model, corpus.CATEGORIES[1:])
        fit_vocabulary(model, list(examples.texts))
        add_exits(model)
        return rehearsed

    return _stage(model, examples, prepare, SCHEDULE, run, NOISE)


def branch(
    widened: Path, teacher: Model, examples: Examples, questions: list[str], run: Run
) -> Model:
    def prepare() -> Examples:
        parts = with_present_answers(model, examples), teaching.answered(questions, teacher, model)
        texts = [text for part in parts for text in part.texts]
        return Examples(texts, np.concatenate([part.targets for part in parts]))

    model = Model.load(widened)
    taught = (
        ("teacher", dict(teacher.spec.data)[_IDENTITY]),
        ("questions", text_hash(str(questions))),
    )
    model.spec = replace(model.spec, data=(*model.spec.data, *taught))
    return _stage(model, examples, prepare, SCHEDULE, run, NOISE)


def mean_of(models: Sequence[Model]) -> Model:
    """The first, with the mean of their weights. Their errors differ, so it makes fewer."""
    states = [model.network.state_dict() for model in models]
    mean = {name: torch.stack([state[name] for state in states]).mean(0) for name in states[0]}
    models[0].network.load_state_dict(mean)
    return models[0]


def _stage(
    model: Model,
    examples: Examples,
    prepare: Callable[[], Examples],
    defaults: Schedule,
    run: Run,
    noise: Noise = NO_NOISE,
) -> Model:
    """Trains on what `prepare` makes of `examples`, unless `run.out` already holds that result."""
    data = (model.spec, examples.texts, examples.targets.tobytes(), noise)
    schedule = run.schedule(defaults, model.network, data)
    if not run.out.exists():
        run.begin()
        prepared = prepare()
        drop_dropout(model.network)  # augmentation does its job, at less cost
        fit(model, prepared, None, schedule, noise)
        origin = dict(model.spec.data) | {_IDENTITY: schedule.identity}
        model.spec = replace(model.spec, data=tuple(origin.items()))
        run.save(model, ())
    elif dict(Bundle.open(run.out).spec.data).get(_IDENTITY) != schedule.identity:
        raise InputError(f"{run.out} is from other examples or settings: remove it")
    return Model.load(run.out)


def build(data: Path, start: Path, out: Path, precision: str | None) -> None:
    rows = corpus.load(data)
    training = [row for row in rows if row.part == "train"]
    augmenter = Augmenter(training, corpus.measured(data))

    def run(name: str, seed: int) -> Run:
        return Run(out=out / name, seed=seed, precision=precision, cpu_graph=False)

    teacher = train_teacher(teaching.lessons(augmenter, seed=0), run("teacher", 0))
    if precision == "bf16":
        teacher.network.bfloat16()
    widen(start, augmenter.examples(seed=1), first := run("widened", 1))
    branches = []
    for number in range(1, BRANCHES + 1):
        own = run(f"branch-{number}", first.seed + number)
        questions = teaching.questions(training, Random(own.seed))
        questions = list(compress(questions, augmenter.unseen(questions)))
        branches.append(branch(first.out, teacher, augmenter.examples(own.seed), questions, own))
    model = mean_of(branches)

    finish = Run(out=out / "bundle")
    finish.begin()
    texts = set_operating_point(model, data, [row for row in rows if row.part == "dev"])
    record_data(model, [*(data / name for name in PUBLIC_SETS.split()), CORPUS])
    finish.save(model, texts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public data sets")
    parser.add_argument("start", type=Path, help="the bundle of release 0.1.0")
    parser.add_argument("out", type=Path)
    parser.add_argument("--precision", choices=["no", "bf16"], help="bf16 needs a recent CPU")
    logging.basicConfig(format="%(message)s")
    logging.getLogger("modstream_trainer").setLevel(logging.INFO)
    build(**vars(parser.parse_args()))


if __name__ == "__main__":
    main()
