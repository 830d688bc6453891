"""Sub-command dispatch, shared by `modstream` and `modstream-train`."""

import argparse
import io
import os
import sys
from collections.abc import Mapping, Sequence
from importlib import import_module
from typing import NamedTuple

from modstream.errors import InputError, ModstreamError

USAGE_ERROR = 2
INTERRUPTED = 130
BROKEN_PIPE = 141


class Command(NamedTuple):
    module: str  # offers `add_arguments(parser)` and `run(arguments) -> int`
    summary: str


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version  # slow to import

        print(parser.prog, version("modstream"))
        parser.exit()


def write_utf8(content: bytes) -> None:
    """For results that programs read, whose encoding must not depend on the locale."""
    if sys.stdout is None:
        raise InputError("standard output is closed, so the results would be lost")
    sys.stdout.buffer.write(content)
    sys.stdout.buffer.flush()


def dispatch(program: str, commands: Mapping[str, Command], argv: Sequence[str] | None) -> int:
    """Run one command. Only its module is imported, which keeps start-up short."""
    if sys.stderr is None:  # it was closed, and `print` would send messages to standard output
        sys.stderr = open(os.devnull, "w")  # noqa: SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a terminal may have no Chinese
    words = sys.argv[1:] if argv is None else list(argv)
    parser = argparse.ArgumentParser(prog=program)
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    try:
        for name, command in commands.items():
            subparser = subparsers.add_parser(
                name, help=command.summary, description=command.summary
            )
            if words[:1] == [name]:
                module = import_module(command.module)
                module.add_arguments(subparser)
                subparser.set_defaults(run=module.run)
        arguments = parser.parse_args(words)
        status = arguments.run(arguments)
        print(end="", flush=True)  # so that a failure to write is caught here
        return status
    except BrokenPipeError:
        # Python flushes stdout again on exit, and would report the closed pipe then.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return BROKEN_PIPE
    except (ModstreamError, OSError) as error:
        print(f"{program}: {error}", file=sys.stderr)
        return USAGE_ERROR
    except KeyboardInterrupt:
        return INTERRUPTED
