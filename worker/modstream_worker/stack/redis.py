"""A local Redis."""

import shutil
from collections.abc import Sequence

from modstream_worker.stack.downloads import conda_programs
from modstream_worker.stack.sandbox import Command
from modstream_worker.stack.service import HOST, Service


class Redis(Service):
    """`arguments` go to redis-server, after ours, and so override them."""

    ready_line = "Ready to accept connections"

    def __init__(self, arguments: Sequence[str] = ()) -> None:
        super().__init__("Redis")
        self.url = f"redis://{self.address}"
        self._extra_arguments = arguments

    def _program(self) -> tuple[Command, dict[str, str]]:
        installed = shutil.which("redis-server")
        return [installed or conda_programs("redis", ["redis-server >=7"]) / "redis-server"], {}

    def _arguments(self) -> Command:
        return [
            *("--bind", HOST, "--port", str(self.port), "--dir", self.folder),
            *("--save", "86400", "1"),  # in effect, only on a clean stop
            *("--maxmemory", "1gb", "--maxmemory-policy", "allkeys-lru"),
            *self._extra_arguments,
        ]
