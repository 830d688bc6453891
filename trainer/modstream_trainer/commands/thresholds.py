"""`modstream-train thresholds`."""

import logging
import math
from argparse import ArgumentParser, Namespace

from modstream.errors import InputError
from modstream.model.bundle import Bundle
from modstream.scoring import NEVER
from modstream_trainer.commands import options
from modstream_trainer.commands.evaluate import labelled_for
from modstream_trainer.evaluation.served_scores import served_probabilities
from modstream_trainer.evaluation.traffic import BLOCK_PRECISION, Traffic

logger = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    options.add_labelled_files(parser)
    options.add_model(parser)
    add = parser.add_argument_group("goals").add_argument
    add(
        "--precision",
        type=options.share,
        default=BLOCK_PRECISION,
        metavar="SHARE",
        help=f"of blocked texts that must be sensitive (default: {BLOCK_PRECISION})",
    )
    add(
        "--review-budget",
        type=options.share,
        metavar="SHARE",
        help="of traffic that reviewers can read (default: whatever gives the best F1)",
    )
    options.add_sensitive_share(add)


def run(arguments: Namespace) -> int:
    """Prints a policy file."""
    bundle = Bundle.open(arguments.model)
    info = bundle.spec.info(bundle.digest)
    if not info.sensitive:
        raise InputError(f"{bundle.folder} has no sensitive label, so it has no use for thresholds")
    data = labelled_for(bundle, arguments)
    scores = info.score(served_probabilities(bundle, data.texts, arguments.device))
    truth = data.labels.is_sensitive(data.targets)
    traffic = Traffic(scores, truth, None, arguments.sensitive_share)
    review_at, block_at = traffic.thresholds(arguments.precision, arguments.review_budget)
    if block_at == NEVER:
        logger.warning("no threshold reaches a precision of %g", arguments.precision)
        block_at = math.inf  # a score can be exactly 1
    elif (scores >= block_at).sum() * (1 - arguments.precision) < 1 and block_at < info.block_at:
        logger.warning("too few texts to vouch for a lower block_at than the model's own")
        block_at = info.block_at
    if budget := arguments.review_budget:  # what is no longer blocked counts against it
        review_at = min(traffic.for_share(traffic.at(block_at).share + budget), block_at)

    print(f"# Fitted for model {bundle.digest} on {len(data):,} texts")
    for name, threshold in (("review_at", review_at), ("block_at", block_at)):
        share, precision, recall = traffic.at(threshold)
        effect = f"{share:.1%} of traffic, precision {precision:.1%}, recall {recall:.1%}"
        print(f"{name} = {threshold}  # at or above: {effect if share else 'nothing'}")
    return 0
