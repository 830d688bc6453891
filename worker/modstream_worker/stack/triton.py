"""NVIDIA's tritonserver, serving a model repository."""

from collections.abc import Sequence
from pathlib import Path

from modstream.bundle import model_repository
from modstream_worker.stack.sandbox import Command
from modstream_worker.stack.service import HOST, Service, free_port
from modstream_worker.stack.triton_install import triton_program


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
        return triton_program()

    def _arguments(self) -> Command:
        ports = {"grpc": self.port, "http": self.http_port, "metrics": self.metrics_port}
        return [
            f"--model-repository={self.repository}",
            *(f"--{protocol}-address={HOST}" for protocol in ports),
            *(f"--{protocol}-port={port}" for protocol, port in ports.items()),
            "--model-control-mode=poll",
            "--repository-poll-secs=1",
            "--disable-auto-complete-config",  # it would start Python twice
            f"--backend-config=python,shm-region-prefix-name={self.folder.name}",
            *self._extra_arguments,
        ]
