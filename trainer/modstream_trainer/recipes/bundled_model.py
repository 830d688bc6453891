"""Builds the bundled model from release 0.1.0's, which knew only abuse.

OUT/trained learns the six categories. OUT/anchored goes part of the way back to the starting
weights, and trains again beside their answers. OUT/brief starts over, for one pass. OUT/bundle is
the mean of the three, with thresholds, early exits and the CPU graph. Started again, the recipe
resumes or keeps a stage only if its examples and settings are still the same.
"""

import argparse
import logging
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from modstream.errors import InputError
from modstream.model.bundle import Bundle
from modstream.text.normalize import Normalizer
from modstream_trainer.models.categories import add_categories
from modstream_trainer.models.model import Model
from modstream_trainer.models.vocabulary import fit_vocabulary
from modstream_trainer.recipes import corpus
from modstream_trainer.recipes.anchoring import anchored_examples
from modstream_trainer.recipes.augment import Augmenter
from modstream_trainer.recipes.operating_point import set_operating_point
from modstream_trainer.recipes.tables import CORPUS
from modstream_trainer.training.distilling import drop_dropout
from modstream_trainer.training.exits import add_exits
from modstream_trainer.training.loop import Schedule
from modstream_trainer.training.rehearsal import with_present_answers
from modstream_trainer.training.runs import Run, record_data
from modstream_trainer.training.supervised import Examples, fit

PASSES = 4
SCHEDULE = Schedule(epochs=1, batch_size=128, learning_rate=5e-4)
WAY_BACK = 0.4
ANCHORING = Schedule(epochs=1, batch_size=128, learning_rate=3e-4, head_learning_rate=5e-4)
WINDOW_OVERLAP = 32
PUBLIC_SETS = "cold swsr ordinary reviews davidson forums abuse spam self-harm checks"
_IDENTITY = "examples and settings"


def train(start: Path, examples: Examples, run: Run) -> Model:
    model = Model.load(start)
    spec = model.spec
    model.spec = replace(
        spec,
        labels=corpus.CATEGORIES[:1],
        sensitive=corpus.CATEGORIES[:1],
        normalizer=Normalizer(undisguise=True),
        windowing=replace(spec.windowing, overlap=WINDOW_OVERLAP),
    )

    def widen() -> Examples:
        rehearsed = with_present_answers(model, examples)
        add_categories(model, corpus.CATEGORIES[1:])
        fit_vocabulary(model, list(examples.texts))
        add_exits(model)
        return rehearsed

    return _stage(model, start, examples, widen, SCHEDULE, run)


def anchor(start: Path, trained: Path, examples: Examples, run: Run) -> Model:
    model, starting = Model.load(trained), Model.load(start)
    move_towards(model, starting, WAY_BACK)
    rehearsed = partial(with_present_answers, starting, examples)
    return _stage(model, start, examples, rehearsed, ANCHORING, run)


def retrain(start: Path, trained: Path, examples: Examples, run: Run) -> Model:
    """From the starting weights again, briefly. Its errors differ, so an average has fewer."""
    model, starting = Model.load(trained), Model.load(start)
    move_towards(model, starting, 1)
    rehearsed = partial(with_present_answers, starting, examples)
    return _stage(model, start, examples, rehearsed, replace(SCHEDULE, learning_rate=7e-4), run)


def move_towards(model: Model, other: Model, share: float) -> None:
    """`other` may lack the last tokens and categories, and the early exits."""
    own = model.network.state_dict()
    for name, weights in other.network.state_dict().items():
        own[name][: len(weights)].lerp_(weights, share)


def _stage(
    model: Model,
    start: Path,
    examples: Examples,
    prepare: Callable[[], Examples],
    defaults: Schedule,
    run: Run,
) -> Model:
    """Trains on what `prepare` makes of `examples`, unless `run.out` already holds that result."""
    data = (model.spec, examples.texts, examples.targets.tobytes())
    schedule = run.schedule(defaults, model.network, data)
    if not run.out.exists():
        run.begin()
        prepared = prepare()
        drop_dropout(model.network)  # augmentation does its job, at less cost
        fit(model, prepared, None, schedule)
        origin = ("starting bundle", Bundle.open(start).digest), (_IDENTITY, schedule.identity)
        model.spec = replace(model.spec, data=origin)
        run.save(model, ())
    elif dict(Bundle.open(run.out).spec.data).get(_IDENTITY) != schedule.identity:
        raise InputError(f"{run.out} is from other examples or settings: remove it")
    return Model.load(run.out)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public data sets")
    parser.add_argument("start", type=Path, help="the bundle of release 0.1.0")
    parser.add_argument("out", type=Path)
    parser.add_argument("--passes", type=int, default=PASSES)
    parser.add_argument("--precision", choices=["no", "bf16"], help="bf16 needs a recent CPU")
    arguments = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(message)s")

    rows = corpus.load(arguments.data)
    training = [row for row in rows if row.part == "train"]
    run = Run(out=arguments.out / "trained", precision=arguments.precision, cpu_graph=False)
    start, out, augmenter = arguments.start, arguments.out, Augmenter(training)
    model = train(start, augmenter.examples(arguments.passes), run)
    second, third = (
        replace(run, out=out / "anchored", seed=1),
        replace(run, out=out / "brief", seed=3),
    )
    anchored = anchor(start, run.out, anchored_examples(training, second.seed), second)
    brief = retrain(start, run.out, augmenter.examples(1, third.seed), third)
    move_towards(model, anchored, 1 / 2)
    move_towards(model, brief, 1 / 3)

    finish = Run(out=arguments.out / "bundle")
    finish.begin()
    texts = set_operating_point(model, arguments.data, [row for row in rows if row.part == "dev"])
    record_data(model, [*(arguments.data / name for name in PUBLIC_SETS.split()), CORPUS])
    finish.save(model, texts)


if __name__ == "__main__":
    main()
