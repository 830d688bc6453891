"""`modstream-train thresholds`."""

import logging
from argparse import ArgumentParser, Namespace
from pathlib import Path

from modstream.command_line import write_utf8
from modstream.errors import InputError
from modstream.model.bundle import Bundle
from modstream_trainer.commands import options
from modstream_trainer.commands.evaluate import evaluated, labelled_for, policy_for
from modstream_trainer.evaluation.policy_file import with_thresholds
from modstream_trainer.evaluation.traffic import BLOCK_PRECISION
from modstream_trainer.evaluation.tuning import Goals, Tuner

logger = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    options.add_labelled_files(parser)
    options.add_model(parser)
    add = parser.add_argument
    add("--policy", type=Path, metavar="FILE", help="to start from; its lists and rules are kept")
    add("--out", type=Path, metavar="FILE", help="may be the same; default: standard output")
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
    add("--by", choices=["surface"], help="fit each surface too; categories are always fitted")
    options.add_sensitive_share(add)


def run(arguments: Namespace) -> int:
    """Writes a policy file."""
    bundle = Bundle.open(arguments.model)
    if not bundle.spec.sensitive:
        raise InputError(f"{bundle.folder} has no sensitive label, so it has no use for thresholds")
    policy = policy_for(bundle, arguments)
    if arguments.policy and not arguments.policy.stat().st_size:
        raise InputError(f"{arguments.policy} is empty; to replace a policy, use --out and not >")
    sample = evaluated(bundle, labelled_for(bundle, arguments), policy, arguments.device)
    goals = Goals(
        precision=arguments.precision,
        review_budget=arguments.review_budget,
        sensitive_share=arguments.sensitive_share,
        by_surface=bool(arguments.by),
    )
    tuner = Tuner(sample, policy, goals)
    tables = tuner.fit()
    for surface, categories in tables.items():
        for category, limits in categories.items():
            if limits.remark:
                place = f" on {surface!r}" if surface else ""
                logger.warning("%s%s: %s", category or "sensitive", place, limits.remark)
    text = with_thresholds(arguments.policy, arguments.out, sample.model, tables, tuner)
    if arguments.out:
        arguments.out.write_text(text, "utf-8")
    else:
        write_utf8(text.encode())
    return 0
