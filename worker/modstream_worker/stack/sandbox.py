"""A process tree and its scratch files, neither of which can outlive this process."""

import os
import signal
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

from modstream.errors import ModstreamError

LOG_TAIL_LINES = 20

# The guard reads process group ids from a pipe. The pipe closes however its writer ends, even by
# SIGKILL, and the guard then kills the last group named and removes the files.
_GUARD = """
while read -r line && [ "$line" != end ]; do group=$line; done
[ -z "$group" ] || { kill -s KILL -- "-$group"; sleep 1; }
rm -rf "$1" "/dev/shm/${1##*/}"*
"""

Command = Sequence[str | Path]


class StackError(ModstreamError):
    """A local service cannot be fetched or started."""


class Sandbox:
    """Runs one command at a time. Shared memory named after `folder` is removed with it."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.folder = Path(tempfile.mkdtemp(prefix="modstream-"))
        self.log = self.folder / "output.log"
        self._process: subprocess.Popen[bytes] | None = None
        self._guard = subprocess.Popen(
            ["/bin/sh", "-c", _GUARD, "modstream-guard", self.folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            start_new_session=True,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def spawn(
        self, command: Command, environment: Mapping[str, str], *, logged: bool = True
    ) -> None:
        """Start the command with extra variables. Unless `logged`, it shares our streams."""
        self.kill()
        with self.log.open("wb") as log:
            self._process = subprocess.Popen(
                command,
                env={**os.environ, **environment},
                stdin=subprocess.DEVNULL if logged else None,
                stdout=log if logged else None,
                stderr=log if logged else None,
                start_new_session=True,
            )
        self._tell_guard(str(self._process.pid))

    @property
    def pid(self) -> int | None:
        return self._process.pid if self._process else None

    def alive(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def wait(self) -> int:
        assert self._process is not None
        return self._process.wait()

    def send_signal(self, number: int) -> None:
        """Signal the command only, so that it can shut its children down in its own order."""
        if self._process:
            self._process.send_signal(number)

    def signal_tree(self, number: int) -> None:
        if self._process:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, number)

    def kill(self) -> None:
        if self._process:
            self.signal_tree(signal.SIGKILL)
            self._process.wait()
            self._process = None
            self._tell_guard("")

    def close(self) -> None:
        self.kill()
        if self._guard.returncode is None:
            self._guard.communicate(b"end\n")  # a forked child may hold the pipe open

    def log_text(self) -> str:
        """All that the latest command has printed."""
        return self.log.read_text(errors="replace")

    def failure(self, what: str) -> StackError:
        # Triton's tables would push the cause out of sight.
        lines = [line for line in self.log_text().splitlines() if line[:1] not in "|+"]
        tail = lines[-LOG_TAIL_LINES:]
        return StackError("\n".join([f"{self.name} {what}. Its last output:", *tail]))

    def _tell_guard(self, group: str) -> None:
        assert self._guard.stdin is not None
        self._guard.stdin.write(f"{group}\n".encode())
