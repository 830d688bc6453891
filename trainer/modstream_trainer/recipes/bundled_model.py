"""Builds the bundled model from release 0.1.0's, which knew only abuse.

OUT/trained has the weights. OUT/bundle adds thresholds, early exits and the CPU graph. Started
again, it resumes, or keeps OUT/trained, only if the examples and settings are still the same.
"""

import argparse
import logging
from dataclasses import replace
from pathlib import Path

from modstream.errors import InputError
from modstream.model.bundle import Bundle
from modstream.text.normalize import Normalizer
from modstream_trainer.models.categories import add_categories
from modstream_trainer.models.model import Model
from modstream_trainer.models.vocabulary import fit_vocabulary
from modstream_trainer.recipes import corpus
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
    data = (model.spec, examples.texts, examples.targets.tobytes())
    schedule = run.schedule(SCHEDULE, model.network, data)
    if run.out.exists():
        if dict(Bundle.open(run.out).spec.data).get(_IDENTITY) != schedule.identity:
            raise InputError(f"{run.out} is from other examples or settings: remove it")
        return Model.load(run.out)

    run.begin()
    examples = with_present_answers(model, examples)
    add_categories(model, corpus.CATEGORIES[1:])
    fit_vocabulary(model, list(examples.texts))
    add_exits(model)
    drop_dropout(model.network)  # no text is shown twice in the same form
    fit(model, examples, None, schedule)
    provenance = (("starting bundle", Bundle.open(start).digest), (_IDENTITY, schedule.identity))
    model.spec = replace(model.spec, data=provenance)
    run.save(model, ())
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
    examples = Augmenter([row for row in rows if row.part == "train"]).examples(arguments.passes)
    weights = Run(out=arguments.out / "trained", precision=arguments.precision, cpu_graph=False)
    model = train(arguments.start, examples, weights)

    finish = Run(out=arguments.out / "bundle")
    finish.begin()
    texts = set_operating_point(model, arguments.data, [row for row in rows if row.part == "dev"])
    record_data(model, [*(arguments.data / name for name in PUBLIC_SETS.split()), CORPUS])
    finish.save(model, texts)


if __name__ == "__main__":
    main()
