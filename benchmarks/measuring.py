"""Clocks, and the tables that their readings go into."""

import os
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import Any, TypeVar

import psutil

Result = TypeVar("Result")
Command = Sequence[str | Path]

PROGRAM = Path(sys.executable).with_name("modstream")
# An installed program has its bytecode, so start-up is timed with it.
_ENVIRONMENT = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}


def timed(work: Callable[..., Result], *arguments: Any) -> tuple[Result, float]:
    start = time.perf_counter()
    return work(*arguments), time.perf_counter() - start


def command_seconds(command: Command) -> float:
    """From its start to its exit."""
    start = time.perf_counter()
    done = subprocess.run(command, stdout=DEVNULL, stderr=PIPE, text=True, env=_ENVIRONMENT)
    if done.returncode:
        raise SystemExit(done.stderr)
    return time.perf_counter() - start


def command_megabytes(command: Command, output: Path) -> float:
    """The most that was resident. Watching takes CPU time, so this run is not one to time."""
    resident = 0
    with output.open("wb") as file, psutil.Popen(command, stdout=file, env=_ENVIRONMENT) as process:
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                resident = max(resident, process.memory_info().rss)
            time.sleep(0.01)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return resident / 1e6


def cpu_seconds(pid: int | None) -> float:
    return sum(sum(process.cpu_times()[:2]) for process in _with_children(pid))


def peak_memory(pid: int | None) -> str:
    """The sum of each process's own peak."""
    statuses = "".join(Path(f"/proc/{each.pid}/status").read_text() for each in _with_children(pid))
    kilobytes = sum(map(int, re.findall(r"VmHWM:\s*(\d+)", statuses)))
    return f"{kilobytes * 1024 / 1e6:.0f} MB"


def _with_children(pid: int | None) -> list[psutil.Process]:
    return [process := psutil.Process(pid), *process.children(recursive=True)]


def print_table(header: list[str], rows: Iterable[list[str]]) -> None:
    print(f"\n| {' | '.join(header)} |\n{'|---' * len(header)}|")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)
