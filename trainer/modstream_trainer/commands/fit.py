"""`modstream-train fit`."""

import logging
import math
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from dataclasses import replace
from pathlib import Path
from typing import get_args

import torch

from modstream.errors import InputError
from modstream.files import FileOptions
from modstream.model.bundle import Bundle
from modstream.model.spec import Architecture, Head, Spec
from modstream.scoring import Task
from modstream.text.normalize import Normalizer
from modstream_trainer.commands import is_main_process, options, results, runs
from modstream_trainer.data.datasets import Dataset, Parts, divide
from modstream_trainer.data.labels import Labels
from modstream_trainer.data.reading import read_stop_words, read_texts
from modstream_trainer.evaluation.calibration import calibrate
from modstream_trainer.evaluation.metrics import Evaluation
from modstream_trainer.evaluation.served_scores import has_cpu_graph, served_probabilities
from modstream_trainer.evaluation.traffic import Traffic
from modstream_trainer.export.staging import claim
from modstream_trainer.models import vectors
from modstream_trainer.models.initial import DEFAULT_ENCODER, RANDOM, new_model, single_stage
from modstream_trainer.models.model import Model
from modstream_trainer.training import rehearsal as feedback
from modstream_trainer.training.loop import Schedule
from modstream_trainer.training.supervised import Examples, fit

_SMALL_DATA = 4_000  # rows
_ENOUGH_STEPS = 300
_BERT_WIDTH = 768
_FOR_NEW_MODELS = (
    "encoder task head kernels filters remove_symbols segment_words stop_words sensitive_share"
)

logger = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    options.add_labelled_files(parser)
    add = parser.add_argument_group("data").add_argument
    add("--task", choices=get_args(Task), help="default: from the labels")
    add("--split", type=_split, metavar="7:2:1", help="train:test:validation (--from: 1:0:0)")
    add("--test", type=Path, nargs="+", default=[], metavar="FILE", help="instead of a part")
    add("--validation", type=Path, nargs="+", default=[], metavar="FILE", help="likewise")
    add("--class-weights", nargs="+", default=[], metavar="CLASS=WEIGHT", help="or: balanced")
    options.add_sensitive_share(add)

    add = parser.add_argument_group("a new model").add_argument
    add(
        "--encoder",
        metavar="NAME",
        help=f"a hub name or folder, a bundle, {options.BUNDLED}, a Word2Vec or GloVe text file, "
        f"or {RANDOM} (default: {DEFAULT_ENCODER})",
    )
    add("--head", choices=get_args(Head), help="default: cnn")
    add("--kernels", type=options.count, nargs="+", metavar="N", help="CNN widths (default: 2 3 4)")
    add("--filters", type=options.count, metavar="N", help="per width (default: 128)")
    add("--remove-symbols", action="store_true", help="drop punctuation, symbols and emoji")
    add("--segment-words", action="store_true", help="split Chinese into words")
    add("--stop-words", type=Path, metavar="FILE", help="words to drop, one on each line")

    add = parser.add_argument_group("an existing model").add_argument
    add(
        "--from",
        dest="start",
        type=options.model_folder,
        metavar="DIR",
        help=f"a bundle, or {options.BUNDLED}, to teach corrections to",
    )
    add(
        "--rehearse",
        type=Path,
        nargs="+",
        default=[],
        metavar="FILE",
        help="unlabelled traffic on which the model should go on answering as it does",
    )

    parser.add_argument("--freeze", action="store_true", help="train only the head")
    parser.add_argument(
        "--patience", type=options.count, metavar="N", help="epochs without gain (default: 2)"
    )
    runs.add_arguments(parser)
    runs.add_cpu_graph_switch(parser)
    results.add_arguments(parser)


def run(arguments: Namespace) -> int:
    _refuse_mixed_options(arguments)
    claim(arguments.out)
    torch.manual_seed(arguments.seed)
    model, parts = _continued(arguments) if arguments.start else _new(arguments)
    results.check(arguments, parts.test)
    if arguments.freeze:
        model.network.embeddings.requires_grad_(False)
        model.network.layers.requires_grad_(False)

    examples = _examples(parts.train, arguments.class_weights)
    if arguments.start:
        traffic = read_texts(arguments.rehearse, FileOptions.from_arguments(arguments))
        held_out = parts.test.texts + parts.validation.texts
        examples = feedback.with_rehearsal(model, examples, traffic, held_out, arguments.seed)
    validation = _examples(parts.validation, arguments.class_weights) if parts.validation else None
    defaults = _default_schedule(model.spec.architecture, len(examples.texts), arguments)
    # Not the rehearsed targets, whose last digits differ from one processor to another.
    data = (model.spec, examples.texts, parts.train.targets.tobytes(), parts.validation.rows)
    fit(model, examples, validation, runs.schedule(arguments, defaults, model.network, data))
    if not is_main_process():
        return 0

    if not arguments.start:
        _calibrate(model, parts.validation, arguments)
    runs.save(model, examples.texts, arguments)
    logger.info("Saved %s", arguments.out)
    if parts.test:
        results.show(_tested(model, Bundle.open(arguments.out), parts.test), arguments)
    return 0


def _tested(model: Model, bundle: Bundle, test: Dataset) -> Evaluation:
    if has_cpu_graph(bundle) and not torch.cuda.is_available():
        probabilities = served_probabilities(bundle, test.texts)
    else:
        probabilities = model.probabilities(test.texts)
    return Evaluation(bundle.spec.info(bundle.digest), test, probabilities)


def _split(word: str) -> tuple[float, ...]:
    try:
        train, test, validation = shares = tuple(map(float, word.split(":")))
        if train > 0 and test >= 0 and validation >= 0 and math.isfinite(sum(shares)):
            return shares
    except ValueError:
        pass
    raise ArgumentTypeError(f"{word!r} is not three shares, such as 7:2:1")


def _refuse_mixed_options(arguments: Namespace) -> None:
    if arguments.rehearse and not arguments.start:
        raise InputError("--rehearse needs --from")
    for name in _FOR_NEW_MODELS.split() if arguments.start else ():
        if getattr(arguments, name):
            raise InputError(f"--{name.replace('_', '-')} is for a new model, and not for --from")


def _new(arguments: Namespace) -> tuple[Model, Parts]:
    normalizer = Normalizer(
        remove_symbols=arguments.remove_symbols,
        segment_words=arguments.segment_words,
        stop_words=read_stop_words(arguments.stop_words) if arguments.stop_words else (),
    )
    parts = _parts(arguments, None, normalizer)
    for name, inside in zip(
        parts.train.labels.classes,
        parts.train.labels.membership(parts.train.targets).T,
        strict=True,
    ):
        if not inside.any():
            raise InputError(f"no text of the class {name!r} is left to train on")
    if parts.train.labels.is_sensitive(parts.train.targets).all():
        raise InputError(
            "every text is sensitive, so the model would flag everything: "
            "add normal texts, or give --sensitive none for a plain classifier"
        )
    head = {
        "head": arguments.head or Architecture.head,
        "kernels": tuple(arguments.kernels or Architecture.kernels),
        "filters": arguments.filters or Architecture.filters,
    }
    source = arguments.encoder or DEFAULT_ENCODER
    if source == options.BUNDLED:
        source = options.model_folder(source)
    return new_model(source, parts.train.labels, parts.train.texts, normalizer, **head), parts


def _continued(arguments: Namespace) -> tuple[Model, Parts]:
    model = single_stage(arguments.start)
    parts = _parts(arguments, model.spec, model.spec.normalizer)
    if parts.train.labels.task != model.spec.task:
        raise InputError(f"{arguments.start} needs its own labels: {', '.join(model.spec.labels)}")
    return model, parts


def _parts(arguments: Namespace, existing: Spec | None, normalizer: Normalizer) -> Parts:
    task = existing.task if existing else arguments.task
    files = (arguments.files, arguments.test, arguments.validation)
    given = [options.labelled_rows(arguments, paths, task) for paths in files]
    values = [row.labels for row in given[0]]
    if existing:
        labels = Labels.of_model(existing, values, arguments.sensitive)
    else:
        labels = Labels.infer(values, task, arguments.sensitive)
    parts = Parts(*(Dataset.of(labels, rows) for rows in given))
    logger.info(labels.describe(values))
    shares = arguments.split or ((1, 0, 0) if existing else (7, 2, 1))
    return divide(parts, shares, normalizer, arguments.seed)


def _examples(data: Dataset, class_weights: list[str]) -> Examples:
    return Examples(data.texts, data.targets, data.weights(class_weights))


def _default_schedule(shape: Architecture, rows: int, arguments: Namespace) -> Schedule:
    """Little data gets smaller batches and more epochs; a narrow encoder gets larger steps."""
    batch_size = arguments.batch_size or (16 if rows < _SMALL_DATA else Schedule.batch_size)
    fewest = Schedule.epochs * (2 if arguments.freeze or not shape.layers else 1)
    epochs = min(max(fewest, math.ceil(_ENOUGH_STEPS * batch_size / rows)), 10)
    rate = Schedule.learning_rate * _BERT_WIDTH / shape.width
    rate = min(rate, vectors.LEARNING_RATE) if shape.layers else vectors.LEARNING_RATE
    if arguments.start:
        return Schedule(feedback.EPOCHS, batch_size, rate, head_learning_rate=rate)
    return Schedule(epochs, batch_size, rate)


def _calibrate(model: Model, validation: Dataset, arguments: Namespace) -> None:
    if not validation:
        logger.warning("with no validation texts, the scores are not calibrated")
        return
    # With no threshold between classes, calibrating without their weights would undo them.
    weights = arguments.class_weights if model.spec.task == "multi-class" else []
    calibrate(model, _examples(validation, weights))
    truth = validation.labels.is_sensitive(validation.targets)
    if truth.all() or not truth.any():
        return
    scores = model.spec.info("").score(model.probabilities(validation.texts))
    review_at, block_at = Traffic(scores, truth, None, arguments.sensitive_share).thresholds()
    # A small validation part can show no mistakes where live traffic will have some.
    model.spec = replace(model.spec, review_at=review_at, block_at=max(block_at, Spec.block_at))
    logger.info("review_at = %g, block_at = %g", review_at, model.spec.block_at)
