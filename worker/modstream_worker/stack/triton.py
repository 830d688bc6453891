"""NVIDIA's tritonserver, serving a model repository."""

from collections.abc import Sequence
from pathlib import Path

from modstream.model.bundle import model_repository
from modstream_worker.stack.sandbox import Command
from modstream_worker.stack.service import HOST, Service, free_port
from modstream_worker.stack.triton_install import install_triton


class Triton(Service):
    """gRPC on `port`. A version added to or removed from `repository` takes effect by itself."""

    ready_line = "Started Metrics Service"

    def __init__(self, repository: Path | None = None, arguments: Sequence[str] = ()) -> None:
        super().__init__("Triton")
        self.repository = (repository or model_repository()).resolve()
        self.http_port = free_port()
        self.metrics_port = free_port()
        self._extra_arguments = arguments

    def _program(self) -> tuple[Command, dict[str, str]]:
        server, environment = install_triton()
        backends = self._plain_path("backends", server / "backends")
        return [server / "bin/tritonserver", f"--backend-directory={backends}"], environment

    def _arguments(self) -> Command:
        ports = {"grpc": self.port, "http": self.http_port, "metrics": self.metrics_port}
        return [
            f"--model-repository={self._plain_path('repository', self.repository)}",
            *(f"--{protocol}-address={HOST}" for protocol in ports),
            *(f"--{protocol}-port={port}" for protocol, port in ports.items()),
            "--model-control-mode=poll",
            "--repository-poll-secs=1",
            "--disable-auto-complete-config",  # it would start Python twice
            f"--backend-config=python,shm-region-prefix-name={self.folder.name}",
            *self._extra_arguments,
        ]

    def _plain_path(self, name: str, target: Path) -> Path:
        """Triton hands its paths to a shell unquoted, and waits for ever if one holds a space."""
        link = self.folder / name
        if not link.is_symlink():
            link.symlink_to(target)
        return link
