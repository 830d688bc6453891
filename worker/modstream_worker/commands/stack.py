"""`modstream stack`: Kafka, Redis and Triton for as long as a command, or a worker, runs."""

import argparse
import ctypes
import os
import shlex
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from modstream.errors import InputError
from modstream_worker.settings import Settings, load_settings
from modstream_worker.stack import Kafka, Redis, Triton, free_port, running
from modstream_worker.stack.downloads import report
from modstream_worker.stack.sandbox import Sandbox

PR_SET_PDEATHSIG = 1
WORKER = "from modstream_worker.cli import main; raise SystemExit(main(['run']))"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--model-repository",
        type=Path,
        metavar="DIR",
        help="Triton repository to serve (default: the bundled model)",
    )
    parser.add_argument(
        "command",
        nargs="*",
        metavar="COMMAND",
        help="after --, a command to run with the MODSTREAM_* variables set (default: a worker)",
    )


def run(arguments: argparse.Namespace) -> int:
    settings = load_settings()
    _check(arguments.command, arguments.model_repository, settings)
    kafka, redis, triton = Kafka(), Redis(), Triton(arguments.model_repository)
    report("starting Kafka, Redis and Triton")
    with running(triton, kafka, redis):  # Triton refuses the wrong system before any download
        kafka.create_topics(settings.kafka.input_topic, *settings.kafka.written_topics)
        variables = {
            "MODSTREAM_KAFKA__BOOTSTRAP_SERVERS": kafka.address,
            "MODSTREAM_KAFKA__INPUT_TOPIC": settings.kafka.input_topic,
            "MODSTREAM_KAFKA__OUTPUT_TOPIC": settings.kafka.output_topic,
            "MODSTREAM_KAFKA__DEAD_LETTER_TOPIC": settings.kafka.dead_letter_topic,
            "MODSTREAM_REDIS__URL": redis.url,
            "MODSTREAM_TRITON__URL": triton.address,
            "MODSTREAM_METRICS__PORT": os.environ.get("MODSTREAM_METRICS__PORT")
            or str(free_port()),
        }
        for service in (kafka, redis, triton):
            report(f"{service.name} is on {service.address}; log: {service.log}")
        if not arguments.command:
            print(_instructions(variables, kafka.address, settings), flush=True)
            return _run_in_sandbox([sys.executable, "-c", WORKER], variables)
        run_command = _run_on_terminal if os.isatty(0) else _run_in_sandbox
        return run_command(arguments.command, variables)


def _check(command: Sequence[str], repository: Path | None, settings: Settings) -> None:
    if command and not shutil.which(command[0]):
        raise InputError(f"{command[0]}: no such command")
    if settings.model:
        raise InputError("unset MODSTREAM_MODEL: the stack serves --model-repository")
    config = Path(settings.triton.model_name, "config.pbtxt")
    if repository and not (repository / config).is_file():
        raise InputError(f"{repository} is not a Triton repository: it has no {config}")


def _instructions(variables: Mapping[str, str], broker: str, settings: Settings) -> str:
    python = shlex.quote(sys.executable)
    exports = "\n".join(f"  export {name}={value}" for name, value in variables.items())
    return f"""
In another terminal, send a text:
  echo '{{"id": "c1", "text": "你真是个蠢货"}}' | \\
    {python} -m kafka.producer -b {broker} -t {settings.kafka.input_topic}
Watch the verdicts:
  {python} -m kafka.consumer -b {broker} -t {settings.kafka.output_topic} \\
    -C auto_offset_reset=earliest
Point other modstream commands at this stack:
{exports}
Ctrl-C stops everything.
"""


def _run_in_sandbox(command: Sequence[str], variables: Mapping[str, str]) -> int:
    with Sandbox(command[0]) as sandbox:
        sandbox.spawn(command, variables, logged=False)
        _forward(sandbox.signal_tree, signal.SIGINT, signal.SIGTERM)
        return _shell_status(sandbox.wait())


def _run_on_terminal(command: Sequence[str], variables: Mapping[str, str]) -> int:
    """The command stays in our process group, or it could not prompt or be suspended."""
    prctl = ctypes.CDLL(None).prctl
    process = subprocess.Popen(
        command,
        env={**os.environ, **variables},
        preexec_fn=lambda: prctl(PR_SET_PDEATHSIG, signal.SIGKILL),
    )
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the terminal sends it to the command too
    _forward(process.send_signal, signal.SIGTERM)
    return _shell_status(process.wait())


def _forward(send: Callable[[int], None], *numbers: int) -> None:
    """Let the command finish in its own way, with the services still up."""
    for number in numbers:
        signal.signal(number, lambda received, _frame: send(received))


def _shell_status(return_code: int) -> int:
    return 128 - return_code if return_code < 0 else return_code
