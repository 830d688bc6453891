"""The `modstream` command."""

from collections.abc import Sequence

from modstream.command_line import Command, dispatch

COMMANDS = {
    "classify": Command("modstream_worker.commands.classify", "Moderate a file or standard input"),
    "run": Command("modstream_worker.commands.run", "Moderate a Kafka topic"),
    "serve": Command("modstream_worker.commands.serve", "Moderate over HTTP"),
    "stack": Command("modstream_worker.commands.stack", "Start the whole pipeline locally"),
    "review": Command("modstream_worker.commands.review", "Serve the review console"),
    "policy": Command("modstream_worker.commands.policy", "Check a policy, or look one up"),
    "compare": Command("modstream_worker.commands.compare", "Show which verdicts a change flips"),
    "backfill": Command("modstream_worker.commands.backfill", "Moderate part of a topic again"),
    "dead-letters": Command(
        "modstream_worker.commands.dead_letters", "List, summarise or replay dead letters"
    ),
}


def main(argv: Sequence[str] | None = None) -> int:
    return dispatch("modstream", COMMANDS, argv)
