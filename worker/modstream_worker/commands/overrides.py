"""Flags such as `--model` and `--port`, which override the worker's settings."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TypeVar

from modstream_worker.settings import (
    HttpSettings,
    ReviewSettings,
    Settings,
    TritonSettings,
    load_settings,
)

Listener = TypeVar("Listener", HttpSettings, ReviewSettings)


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


def overridden_address(settings: Listener, arguments: Namespace) -> Listener:
    """`settings` with `--host` and `--port`, where they were given."""
    address = {"host": arguments.host, "port": arguments.port}
    return settings.model_copy(update={k: v for k, v in address.items() if v is not None})
