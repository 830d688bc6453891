"""From labelled files to a saved bundle: a new model, or an existing one taught more."""

import logging
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import torch

from modstream.errors import InputError
from modstream.model.bundle import Bundle
from modstream.model.spec import Architecture, Head
from modstream.scoring import Task
from modstream.text.normalize import Normalizer
from modstream_trainer.data.datasets import Dataset, Parts, divide
from modstream_trainer.data.labels import Labels
from modstream_trainer.data.reading import Row
from modstream_trainer.evaluation.calibration import calibrate, fit_thresholds
from modstream_trainer.evaluation.metrics import Evaluation
from modstream_trainer.evaluation.served_scores import has_cpu_graph, served_probabilities
from modstream_trainer.launcher import is_main_process
from modstream_trainer.models import vectors
from modstream_trainer.models.initial import DEFAULT_ENCODER, new_model, single_stage
from modstream_trainer.models.model import Model
from modstream_trainer.training import rehearsal
from modstream_trainer.training.continuing import Continuation
from modstream_trainer.training.exits import Bars, place_exits
from modstream_trainer.training.loop import Schedule
from modstream_trainer.training.runs import Run, record_data
from modstream_trainer.training.supervised import Examples, fit

_SMALL_DATA = 4_000  # rows
_ENOUGH_STEPS = 300
_BERT_WIDTH = 768

logger = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class LabelledData:
    train: Sequence[Row]
    test: Sequence[Row] = ()  # without these two, they are split off `train`
    validation: Sequence[Row] = ()
    split: Sequence[float] | None = None  # train, test, validation
    sensitive: Sequence[str] = ()
    sensitive_share: float | None = None
    class_weights: Sequence[str] = ()


@dataclass(frozen=True, kw_only=True)
class NewModel:
    encoder: str | Path = DEFAULT_ENCODER
    task: Task | None = None
    head: Head = Architecture.head
    kernels: tuple[int, ...] = Architecture.kernels
    filters: int = Architecture.filters
    normalizer: Normalizer = field(default_factory=Normalizer)


@dataclass(frozen=True, kw_only=True)
class ExistingModel:
    bundle: Path
    traffic: Sequence[str] = ()  # on which it should go on answering as it does


@dataclass(frozen=True, kw_only=True)
class FitConfig:
    run: Run
    data: LabelledData
    start: NewModel | ExistingModel
    freeze: bool = False  # train only the head


def fit_bundle(config: FitConfig, check: Callable[[Dataset], None]) -> Evaluation | None:
    """Train and save; then measure on the test part, if any. `check` sees that part first."""
    run, data, start = config.run, config.data, config.start
    run.begin()
    continuation = None
    earlier_bars: Bars = ()
    if isinstance(start, NewModel):
        model, parts = _new(start, data, run.seed)
        examples = _examples(parts.train, data.class_weights)
        validation = _examples(parts.validation, data.class_weights)
    else:
        model = single_stage(start.bundle)
        earlier_bars = model.spec.exit_below
        continuation = Continuation(model, data.train, data.sensitive)
        if data.sensitive_share and not continuation.added:
            raise InputError("--sensitive-share is for a new model or category, and this adds none")
        shares = (7, 2, 1) if continuation.added else (1, 0, 0)
        parts = _parts(continuation.labels, data, shares, model.spec.normalizer, run.seed)
        examples, validation = continuation.prepare(
            parts, data.class_weights, start.traffic, run.seed
        )
    check(parts.test)
    if config.freeze:
        model.network.embeddings.requires_grad_(False)
        model.network.layers.requires_grad_(False)

    defaults = _default_schedule(model.spec.architecture, len(examples.texts), config)
    # Not the rehearsed targets, whose last digits differ from one processor to another.
    given = (parts.train.targets.tobytes(), parts.validation.rows, data.class_weights)
    schedule = run.schedule(
        defaults, model.network, (model.spec, examples.texts, config.freeze, *given)
    )
    fit(model, examples, validation if parts.validation else None, schedule)
    if not is_main_process():
        return None

    if continuation:
        continuation.finish(validation, data.sensitive_share)
    else:
        _calibrate(model, parts.validation, data)
    place_exits(model, examples.texts, validation.texts, at_most=earlier_bars)
    record_data(model, dict.fromkeys(row.file for row in (*data.train, *data.validation)))
    run.save(model, examples.texts)
    logger.info("Saved %s", run.out)
    return _tested(model, Bundle.open(run.out), parts.test) if parts.test else None


def _new(start: NewModel, data: LabelledData, seed: int) -> tuple[Model, Parts]:
    labels = Labels.infer([row.labels for row in data.train], start.task, data.sensitive)
    parts = _parts(labels, data, (7, 2, 1), replace(start.normalizer, undisguise=True), seed)
    for name, inside in zip(labels.classes, labels.membership(parts.train.targets).T, strict=True):
        if not inside.any():
            raise InputError(f"no text of the class {name!r} is left to train on")
    if labels.is_sensitive(parts.train.targets).all():
        raise InputError(
            "every text is sensitive, so the model would flag everything: "
            "add normal texts, or give --sensitive none for a plain classifier"
        )
    head = {"head": start.head, "kernels": start.kernels, "filters": start.filters}
    return new_model(start.encoder, labels, parts.train.texts, start.normalizer, **head), parts


def _parts(
    labels: Labels, data: LabelledData, shares: Sequence[float], normalizer: Normalizer, seed: int
) -> Parts:
    parts = Parts(*(Dataset.of(labels, rows) for rows in (data.train, data.test, data.validation)))
    logger.info(labels.describe([row.labels for row in data.train]))
    return divide(parts, data.split or shares, normalizer, seed)


def _examples(data: Dataset, class_weights: Sequence[str]) -> Examples:
    return Examples(data.texts, data.targets, data.weights(class_weights))


def _default_schedule(shape: Architecture, rows: int, config: FitConfig) -> Schedule:
    """Little data gets smaller batches and more epochs; a narrow encoder gets larger steps."""
    batch_size = config.run.batch_size or (16 if rows < _SMALL_DATA else Schedule.batch_size)
    fewest = Schedule.epochs * (2 if config.freeze or not shape.layers else 1)
    epochs = min(max(fewest, math.ceil(_ENOUGH_STEPS * batch_size / rows)), 10)
    rate = Schedule.learning_rate * _BERT_WIDTH / shape.width
    rate = min(rate, vectors.LEARNING_RATE) if shape.layers else vectors.LEARNING_RATE
    if isinstance(config.start, ExistingModel):
        return Schedule(rehearsal.EPOCHS, batch_size, rate, head_learning_rate=rate)
    return Schedule(epochs, batch_size, rate)


def _calibrate(model: Model, validation: Dataset, data: LabelledData) -> None:
    if not validation:
        logger.warning("with no validation texts, the scores are not calibrated")
        return
    # With no threshold between classes, calibrating without their weights would undo them.
    weights = data.class_weights if model.spec.task == "multi-class" else []
    calibrate(model, _examples(validation, weights))
    scores = model.spec.info("").score(model.probabilities(validation.texts))
    truth = validation.labels.is_sensitive(validation.targets)
    if found := fit_thresholds(scores, truth, data.sensitive_share):
        model.spec = replace(model.spec, review_at=found.review_at, block_at=found.block_at)
        logger.info("review_at = %g, block_at = %g", found.review_at, found.block_at)


def _tested(model: Model, bundle: Bundle, test: Dataset) -> Evaluation:
    if has_cpu_graph(bundle) and not torch.cuda.is_available():
        probabilities = served_probabilities(bundle, test.texts)
    else:
        probabilities = model.probabilities(test.texts)
    return Evaluation(bundle.spec.info(bundle.digest), test, probabilities)
