"""`--model` and `--policy`, for commands that otherwise follow the worker's settings."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from modstream_worker.settings import Settings, TritonSettings, load_settings


def add_override_arguments(parser: ArgumentParser) -> None:
    parser.epilog = "Everything else comes from MODSTREAM_* variables: see docs/settings.md."
    parser.add_argument(
        "--model",
        type=Path,
        metavar="DIR",
        help="default: MODSTREAM_TRITON__URL, MODSTREAM_MODEL or the bundled model",
    )
    parser.add_argument("--policy", type=Path, metavar="FILE", help="default: MODSTREAM_POLICY")


def overridden_settings(arguments: Namespace) -> Settings:
    changes: dict[str, object] = {}
    if arguments.model:
        changes |= {"model": arguments.model, "triton": TritonSettings()}
    if arguments.policy:
        changes["policy"] = arguments.policy
    return load_settings().model_copy(update=changes)
