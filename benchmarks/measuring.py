"""Clocks, and the tables that their readings go into."""

import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import platformdirs
import psutil

from modstream.model.bundle import Bundle

Result = TypeVar("Result")


class Usage(NamedTuple):
    seconds: float
    megabytes: float  # the most that was resident


def timed(work: Callable[..., Result], *arguments: Any) -> tuple[Result, float]:
    start = time.perf_counter()
    return work(*arguments), time.perf_counter() - start


def command_usage(program: str, *arguments: str | Path) -> Usage:
    """Run one of this project's commands, from its start to its exit."""
    command = [Path(sys.executable).with_name(program), *arguments]
    start, resident = time.perf_counter(), 0
    with psutil.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                resident = max(resident, process.memory_info().rss)
            time.sleep(0.01)
    if process.returncode:
        raise SystemExit(f"{program} {arguments[0]} failed")
    return Usage(time.perf_counter() - start, resident / 1e6)


def cached(bundle: Bundle, name: str, write: Callable[[Path], object]) -> Path:
    """A file that takes minutes to derive from `bundle`, and is never part of a timing."""
    path = platformdirs.user_cache_path("modstream") / "benchmarks" / bundle.digest / name
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        write(path)
    return path


def print_table(header: list[str], rows: Iterable[list[str]]) -> None:
    print(f"\n| {' | '.join(header)} |\n{'|---' * len(header)}|")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)
