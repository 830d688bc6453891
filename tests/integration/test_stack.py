"""`modstream stack`, run as a user runs it."""

import json
import os
import pty
import re
import signal
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import psutil
import pytest
from kafka.admin import KafkaAdminClient

from harness.waiting import eventually
from modstream_worker import stack
from modstream_worker.cli import main
from modstream_worker.stack import downloads
from modstream_worker.stack.examples import examples
from modstream_worker.stack.sandbox import Sandbox
from tests.review.support import download

STACK = [str(Path(sys.executable).with_name("modstream")), "stack"]

# Reports its settings, leaves a child behind, and exits with the status that it is sent.
COMMAND = """
import json, os, subprocess
subprocess.Popen(["sleep", "600"])
print(json.dumps({k: v for k, v in os.environ.items() if k.startswith("MODSTREAM_")}), flush=True)
raise SystemExit(int(input()))
"""


@pytest.fixture
def start(tmp_path):
    """Starts the command with `tmp_path` as its scratch space."""
    started = []

    def start(*arguments, stdin=subprocess.PIPE, **variables):
        process = psutil.Popen(
            [*STACK, *arguments],
            env=os.environ | variables | {"TMPDIR": str(tmp_path)},
            stdin=stdin,
            stdout=subprocess.PIPE,
            text=True,
        )
        started.append(process)
        return process

    yield start
    for process in started:
        with process:
            if process.poll() is None:
                process.kill()


def remains(processes, scratch, names):
    def runs(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    shared = [path for name in names for path in Path("/dev/shm").glob(f"{name}*")]
    return [*filter(runs, processes), *scratch.glob("modstream-*"), *shared]


def snapshot(process, scratch):
    """Arguments for `remains`, taken while the stack runs."""
    return process.children(recursive=True), scratch, [path.name for path in scratch.iterdir()]


def test_command_gets_loopback_services_and_its_status_is_returned(start, tmp_path):
    command = ("--brokers", "2", "--", sys.executable, "-c", COMMAND)
    process = start(*command, MODSTREAM_KAFKA__BLOCK_TOPIC="blocked")
    variables = json.loads(process.stdout.readline())
    running = snapshot(process, tmp_path)

    brokers = variables["MODSTREAM_KAFKA__BOOTSTRAP_SERVERS"].split(",")
    with closing(KafkaAdminClient(bootstrap_servers=brokers)) as admin:
        topics = {"texts", "verdicts", "texts.dead", "blocked", "decisions"}
        assert set(admin.list_topics()) == topics
        assert len(admin.describe_cluster()["brokers"]) == 2
    listening = {
        "{}:{}".format(*connection.laddr).removeprefix("::ffff:")
        for child in running[0]
        for connection in child.net_connections()
        if connection.status == psutil.CONN_LISTEN
    }
    redis = variables["MODSTREAM_REDIS__URL"].removeprefix("redis://")
    assert {*brokers, redis, variables["MODSTREAM_TRITON__URL"]} <= listening
    assert all(address.startswith("127.0.0.1:") for address in listening)

    process.communicate("7\n", timeout=30)
    assert process.returncode == 7
    eventually(lambda: not remains(*running))


def test_nothing_outlives_a_killed_stack(start, tmp_path):
    keyboard, terminal = pty.openpty()
    process = start("--", "sh", "-c", "read word; echo $word; exec sleep 600", stdin=terminal)
    os.write(keyboard, b"typed\n")
    assert process.stdout.readline() == "typed\n"
    running = snapshot(process, tmp_path)
    [stub] = [child for child in running[0] if "backend_stub" in child.name()]
    stub.suspend()
    assert any(path.parent.name == "shm" for path in remains([], *running[1:]))

    process.kill()
    eventually(lambda: not remains(*running))


def test_printed_commands_show_a_verdict_and_the_console_gets_examples(start, tmp_path):
    process = start()
    instructions = "".join(iter(process.stdout.readline, "Ctrl-C stops everything.\n"))
    send, watch, exports = re.findall(r"(?:^  .*\n)+", instructions, re.MULTILINE)

    subprocess.run(send, shell=True, check=True, timeout=60)
    with Sandbox("consumer") as consumer:
        consumer.spawn(["sh", "-c", watch], {"PYTHONUNBUFFERED": "1"})
        eventually(lambda: '"id":"c1"' in consumer.log_text())
    console = re.search(r"http://\S+", instructions)[0]
    texts = {each["text"] for each in examples()}
    eventually(
        lambda: texts & {i["text"] for i in json.loads(download(f"{console}/v1/queue"))["items"]}
    )
    with Sandbox("serve") as server:  # beside the stack's worker, which holds a metrics port
        server.spawn(["sh", "-c", f"{exports}exec {STACK[0]} serve --port 0"], {})
        eventually(lambda: re.search(r'"serving"|^modstream: ', server.log_text(), re.MULTILINE))
        assert '"serving"' in server.log_text()

    running = snapshot(process, tmp_path)
    process.send_signal(signal.SIGINT)
    assert process.wait(30) == 0
    eventually(lambda: not remains(*running))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--", "no-such-program"], "no-such-program: no such command"),
        (["--model-repository", "."], "has no modstream/config.pbtxt"),
    ],
)
def test_mistake_is_named_before_anything_starts(arguments, cause, capsys):
    assert main(["stack", *arguments]) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert cause in line


def test_unsupported_system_is_named_before_anything_is_fetched(monkeypatch, tmp_path, capsys):
    monkeypatch.setattr("platform.libc_ver", lambda: ("", ""))
    monkeypatch.setitem(sys.modules, "rattler", None)  # it is installed only on Linux
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert main(["stack"]) == 2
    assert "needs Linux" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_server_that_cannot_start_shows_its_own_complaint():
    with pytest.raises(stack.StackError, match="no-such-option"):
        stack.Redis(["--no-such-option", "1"]).__enter__()


def test_interrupted_download_is_done_again_and_a_finished_one_is_not(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))

    def interrupted(folder):
        (folder / "half").touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        downloads.cached("tool", ["1"], interrupted)
    folder = downloads.cached("tool", ["1"], lambda folder: (folder / "whole").touch())
    assert {path.name for path in folder.glob("[!.]*")} == {"whole"}
    assert downloads.cached("tool", ["1"], interrupted) == folder
