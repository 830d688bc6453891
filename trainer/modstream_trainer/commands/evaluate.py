"""`modstream-train evaluate`."""

import logging
from argparse import ArgumentParser, Namespace
from pathlib import Path

from modstream.model.bundle import Bundle
from modstream.policy import Policy, load_policy
from modstream_trainer.commands import options, results
from modstream_trainer.data.datasets import Dataset
from modstream_trainer.data.labels import Labels
from modstream_trainer.evaluation.metrics import Evaluation
from modstream_trainer.evaluation.served_scores import served_verdicts

logger = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    options.add_labelled_files(parser)
    options.add_model(parser)
    parser.add_argument(
        "--policy",
        type=Path,
        metavar="FILE",
        help="whose actions to measure; default: the model's own thresholds",
    )
    results.add_arguments(parser)


def run(arguments: Namespace) -> int:
    bundle = Bundle.open(arguments.model)
    policy, data = policy_for(bundle, arguments), labelled_for(bundle, arguments)
    results.check(arguments, data)
    results.show(evaluated(bundle, data, policy, arguments.device), arguments)
    return 0


def policy_for(bundle: Bundle, arguments: Namespace) -> Policy:
    if not arguments.policy:
        return Policy()
    return load_policy(arguments.policy, bundle.spec.info(bundle.digest))


def labelled_for(bundle: Bundle, arguments: Namespace) -> Dataset:
    """Every row counts, repeats included: they are part of the traffic."""
    rows = options.labelled_rows(arguments, arguments.files, bundle.spec.task)
    values = [row.labels for row in rows]
    data = Dataset.of(Labels.of_model(bundle.spec, values, arguments.sensitive), rows)
    logger.info(data.labels.describe(values))
    return data


def evaluated(bundle: Bundle, data: Dataset, policy: Policy, device: str) -> Evaluation:
    items = [row.as_item() for row in data.rows]
    verdicts, probabilities = served_verdicts(bundle, items, policy, device)
    return Evaluation(bundle.spec.info(bundle.digest), data, probabilities, verdicts, policy)
