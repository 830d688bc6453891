"""`modstream stack`: Kafka, Redis and Triton, with a command or with a worker and the console."""

import argparse
import ctypes
import os
import shlex
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path

from modstream.errors import InputError
from modstream_worker.settings import InputSettings, KafkaSettings, Settings, load_settings
from modstream_worker.stack import Kafka, Redis, Triton, free_port, running
from modstream_worker.stack.console import MODSTREAM, Console, unless_set
from modstream_worker.stack.downloads import report
from modstream_worker.stack.examples import KEPT_FIELD, sending_examples
from modstream_worker.stack.sandbox import Sandbox

PR_SET_PDEATHSIG = 1


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--model-repository",
        type=Path,
        metavar="DIR",
        help="Triton repository to serve (default: the bundled model)",
    )
    parser.add_argument(
        "--brokers",
        type=int,
        choices=range(1, 10),
        default=1,
        metavar="N",
        help="Kafka brokers; with more than one, topics are replicated (default: 1)",
    )
    parser.add_argument(
        "--no-examples", dest="examples", action="store_false", help="send no example traffic"
    )
    parser.add_argument(
        "command",
        nargs="*",
        metavar="COMMAND",
        help="after --, a command to run with the MODSTREAM_* variables set "
        "(default: a worker, the review console and example traffic)",
    )


def run(arguments: argparse.Namespace) -> int:
    settings = load_settings()
    _check(arguments.command, arguments.model_repository, settings)
    kafka, redis = Kafka(brokers=arguments.brokers), Redis()
    triton = Triton(arguments.model_repository)
    report("starting Kafka, Redis and Triton")
    # Triton comes first, to refuse the wrong system before any download.
    with running(triton, kafka, redis), Sandbox("files") as scratch:
        topics = settings.kafka
        kafka.create_topics(*{*topics.input_topics, *topics.written_topics, topics.decisions_topic})
        variables = {
            "MODSTREAM_KAFKA__BOOTSTRAP_SERVERS": kafka.address,
            "MODSTREAM_KAFKA__INPUT_TOPIC": topics.input_topic,
            "MODSTREAM_KAFKA__OUTPUT_TOPIC": topics.output_topic,
            "MODSTREAM_KAFKA__DEAD_LETTER_TOPIC": topics.dead_letter_topic,
            "MODSTREAM_REDIS__URL": redis.url,
            "MODSTREAM_TRITON__URL": triton.address,
            "MODSTREAM_REVIEW__DATABASE_URL": f"sqlite:///{scratch.folder / 'review.db'}",
            **unless_set(MODSTREAM_METRICS__PORT=free_port()),
        }
        for service in (kafka, redis, triton):
            report(f"{service.name} is on {service.address}; log: {service.log}")
        if not arguments.command:
            on_stack = topics.model_copy(update={"bootstrap_servers": kafka.address})
            # The examples are plain JSON, which other input settings would make dead letters.
            examples = arguments.examples and settings.input == InputSettings()
            return _run_trial(on_stack, variables, examples)
        run_command = _run_on_terminal if os.isatty(0) else _run_in_sandbox
        return run_command(arguments.command, variables)


def _run_trial(kafka: KafkaSettings, variables: Mapping[str, str], examples: bool) -> int:
    with Console(variables) as console, sending_examples(kafka) if examples else nullcontext():
        report(f"{console.name} is on {console.address}; log: {console.log}")
        print(_instructions(variables, kafka, console), flush=True)
        kept = unless_set(MODSTREAM_OUTPUT__KEEP=KEPT_FIELD) if examples else {}
        return _run_in_sandbox([*MODSTREAM, "run"], {**variables, **kept})


def _check(command: Sequence[str], repository: Path | None, settings: Settings) -> None:
    if command and not shutil.which(command[0]):
        raise InputError(f"{command[0]}: no such command")
    if settings.model:
        raise InputError("unset MODSTREAM_MODEL: the stack serves --model-repository")
    config = Path(settings.triton.model_name, "config.pbtxt")
    if repository and not (repository / config).is_file():
        raise InputError(f"{repository} is not a Triton repository: it has no {config}")


def _instructions(variables: Mapping[str, str], kafka: KafkaSettings, console: Console) -> str:
    python, broker = shlex.quote(sys.executable), kafka.bootstrap_servers.partition(",")[0]
    # The stack's worker holds its metrics port, so another command must pick a free one.
    for_others = {**variables, "MODSTREAM_METRICS__PORT": "0"}
    exports = "\n".join(f"  export {name}={value}" for name, value in for_others.items())
    return f"""
Review doubtful texts at http://{console.address}
In another terminal, send a text:
  echo '{{"id": "c1", "text": "你真是个蠢货"}}' | \\
    {python} -m kafka.producer -b {broker} -t {kafka.input_topics[0]}
Watch the verdicts:
  {python} -m kafka.consumer -b {broker} -t {kafka.output_topic} \\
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
