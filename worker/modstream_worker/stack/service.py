"""What the local servers share: a port, waiting until ready, and fault injection."""

import random
import signal
import socket
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import ClassVar, Self

from modstream_worker.stack.sandbox import Command, Sandbox, StackError

HOST = "127.0.0.1"
START_SECONDS = 300
STOP_SECONDS = 30
POLL_SECONDS = 0.05

# Below the ephemeral range, so that no outgoing connection takes a stopped server's port.
_candidate_ports = iter(random.SystemRandom().sample(range(15_000, 30_000), 5_000))


def free_port() -> int:
    """A loopback port that is unused now, and that this process has not handed out before."""
    for port in _candidate_ports:
        with socket.socket() as probe:
            try:
                probe.bind((HOST, port))
            except OSError:
                continue
        return port
    raise StackError("no loopback port is free")


class Server(ABC):
    """What clients reach at `address`: one process or several. `with` starts and removes it."""

    name: str
    address: str
    log: Path

    def __enter__(self) -> Self:
        with ExitStack() as on_failure:
            on_failure.callback(self.close)
            self.start()
            on_failure.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def start(self) -> None:
        self.launch()
        self.wait_until_ready()

    @abstractmethod
    def launch(self) -> None: ...

    @abstractmethod
    def wait_until_ready(self) -> None: ...

    @abstractmethod
    def close(self) -> None: ...


class Service(Sandbox, Server):
    """A server in one process, which keeps its port and files across restarts."""

    ready_line: ClassVar[str]

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.port = free_port()
        self.address = f"{HOST}:{self.port}"

    def __enter__(self) -> Self:
        return Server.__enter__(self)

    @abstractmethod
    def _program(self) -> tuple[Command, dict[str, str]]:
        """The server's executable and environment, fetched if need be."""

    @abstractmethod
    def _arguments(self) -> Command: ...

    def launch(self) -> None:
        program, environment = self._program()
        self.spawn([*program, *self._arguments()], environment)

    def wait_until_ready(self) -> None:
        deadline = time.monotonic() + START_SECONDS
        while self.ready_line not in self.log_text():
            if not self.alive():
                raise self.failure("did not start")
            if time.monotonic() > deadline:
                raise self.failure(f"was not ready after {START_SECONDS} s")
            time.sleep(POLL_SECONDS)

    def stop(self) -> None:
        """Shut down cleanly; `kill` does not."""
        self.resume()
        self.send_signal(signal.SIGTERM)
        deadline = time.monotonic() + STOP_SECONDS
        while self.alive() and time.monotonic() < deadline:
            time.sleep(POLL_SECONDS)
        self.kill()

    def pause(self) -> None:
        """Hang: connections stay open and get no answer."""
        self.signal_tree(signal.SIGSTOP)

    def resume(self) -> None:
        self.signal_tree(signal.SIGCONT)


@contextmanager
def running(*services: Server) -> Iterator[None]:
    """Like entering each service, but they start side by side."""
    with ExitStack() as cleanup:
        for service in services:
            cleanup.callback(service.close)
        for service in services:
            service.launch()
        for service in services:
            service.wait_until_ready()
        yield
