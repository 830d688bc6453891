"""`modstream-train evaluate`."""

import logging
from argparse import ArgumentParser, Namespace

from modstream.model.bundle import Bundle
from modstream_trainer.commands import options, results
from modstream_trainer.data.datasets import Dataset
from modstream_trainer.data.labels import Labels
from modstream_trainer.evaluation.metrics import Evaluation
from modstream_trainer.evaluation.served_scores import served_probabilities

logger = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    options.add_labelled_files(parser)
    options.add_model(parser)
    results.add_arguments(parser)


def run(arguments: Namespace) -> int:
    bundle = Bundle.open(arguments.model)
    data = labelled_for(bundle, arguments)
    results.check(arguments, data)
    probabilities = served_probabilities(bundle, data.texts, arguments.device)
    results.show(Evaluation(bundle.spec.info(bundle.digest), data, probabilities), arguments)
    return 0


def labelled_for(bundle: Bundle, arguments: Namespace) -> Dataset:
    """Every row counts, repeats included: they are part of the traffic."""
    rows = options.labelled_rows(arguments, arguments.files, bundle.spec.task)
    values = [row.labels for row in rows]
    data = Dataset.of(Labels.of_model(bundle.spec, values, arguments.sensitive), rows)
    logger.info(data.labels.describe(values))
    return data
