"""The `modstream-train` command."""

import logging
import sys
from collections.abc import Sequence

from modstream.command_line import USAGE_ERROR, Command, dispatch
from modstream_trainer.launcher import is_main_process

PROGRAM = "modstream-train"
COMMANDS = {
    name: Command(f"modstream_trainer.commands.{name}", summary)
    for name, summary in {
        "fit": "Train a classifier on labelled texts",
        "adapt": "Continue an encoder's pre-training on unlabelled texts",
        "distill": "Make a small, fast model that answers like a large one",
        "combine": "Join a small and a full model, which is asked only when the small is unsure",
        "evaluate": "Measure a model on labelled texts",
        "thresholds": "Fit the review and block thresholds to labelled traffic",
        "export": "Publish a model as a new version in a Triton repository",
    }.items()
}


def main(argv: Sequence[str] | None = None) -> int:
    logging.basicConfig(format="%(message)s")
    if is_main_process():
        logging.getLogger("modstream_trainer").setLevel(logging.INFO)
    try:
        return dispatch(PROGRAM, COMMANDS, argv)
    except ModuleNotFoundError as error:
        print(
            f'{PROGRAM}: {error.name} is missing; run: pip install "modstream[train]"',
            file=sys.stderr,
        )
        return USAGE_ERROR
