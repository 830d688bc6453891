"""Programs that are fetched once and kept in the user's cache folder."""

import asyncio
import fcntl
import hashlib
import os
import shutil
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from platformdirs import user_cache_path

from modstream_worker.stack.sandbox import Command, Sandbox, StackError


def report(message: str) -> None:
    print(f"modstream stack: {message}", file=sys.stderr, flush=True)


def cached(name: str, contents: Sequence[str], build: Callable[[Path], None]) -> Path:
    """The folder that `build` fills. It is built again if interrupted or if `contents` change."""
    key = hashlib.sha256("\n".join(contents).encode()).hexdigest()[:12]
    folder = user_cache_path("modstream", ensure_exists=True) / f"{name}-{key}"
    complete = folder / ".complete"
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not complete.exists():
            report(f"fetching {name} into {folder} (first run only)")
            started = time.monotonic()
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            build(folder)
            complete.touch()
            report(f"fetched {name} in {time.monotonic() - started:.0f} s")
    return folder


def run_installer(name: str, command: Command, environment: Mapping[str, str]) -> None:
    with Sandbox(name) as installer:
        installer.spawn(command, environment)
        if installer.wait():
            raise installer.failure("failed")


def conda_programs(name: str, packages: Sequence[str]) -> Path:
    """The `bin` folder of a cached conda-forge environment."""
    return cached(name, packages, lambda folder: conda_install(packages, folder)) / "bin"


def conda_install(packages: Sequence[str], folder: Path) -> None:
    import rattler  # large, and needed only on the first run

    mirror = os.environ.get("CONDA_CHANNEL_ALIAS")
    channel = f"{mirror.rstrip('/')}/conda-forge" if mirror else "conda-forge"

    async def install() -> None:
        machine = rattler.VirtualPackage.detect()
        records = await rattler.solve([channel], packages, virtual_packages=machine)
        await rattler.install(records, folder, show_progress=sys.stderr.isatty())

    try:
        asyncio.run(install())
    except Exception as error:  # rattler's errors share no base class
        raise StackError(
            f"cannot fetch {', '.join(packages)} from conda-forge"
            f" (CONDA_CHANNEL_ALIAS names a mirror): {error}"
        ) from error
