"""What is up and what is down, and the HTTP endpoints that say so."""

import logging
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http import HTTPStatus
from http.server import ThreadingHTTPServer
from urllib.parse import urlsplit

from prometheus_client import MetricsHandler

from modstream_worker.settings import MetricsSettings, SettingsError
from modstream_worker.telemetry import metrics

log = logging.getLogger(__name__)

STALL_SECONDS = 120  # well above every timeout in the stream loop


class Dependency:
    """A service that can fail. An outage is logged when it starts, changes or ends."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.up = False
        self._reason: str | None = None

    def succeeded(self) -> None:
        if not self.up:
            self.up, self._reason = True, None
            metrics.DEPENDENCY_UP.labels(self.name).set(1)
            metrics.DEPENDENCY_ERRORS.labels(self.name)  # starts the series at zero
            log.info("%s is up", self.name)

    def failed(self, reason: object) -> None:
        self.up = False
        metrics.DEPENDENCY_UP.labels(self.name).set(0)
        metrics.DEPENDENCY_ERRORS.labels(self.name).inc()
        if str(reason) != self._reason:
            self._reason = str(reason)
            log.warning("%s is down: %s", self.name, self._reason)


class Pulse:
    """Liveness of a loop that calls `beat`. Before its first beat it counts as alive."""

    def __init__(self) -> None:
        self._last: float | None = None

    def beat(self) -> None:
        self._last = time.monotonic()

    def alive(self) -> bool:
        return self._last is None or time.monotonic() - self._last < STALL_SECONDS


class Health:
    """One process's view of its services. A command makes it, and hands out its parts."""

    def __init__(self) -> None:
        self.kafka = Dependency("kafka")
        self.model = Dependency("model")
        self.redis = Dependency("redis")
        self.registry = Dependency("registry")
        self.pulse = Pulse()


@contextmanager
def serve_health(
    settings: MetricsSettings, *, alive: Callable[[], bool], ready: Callable[[], bool]
) -> Iterator[None]:
    """Serve `/metrics`, `/healthz` and `/readyz` from a background thread."""
    probes = {"/healthz": alive, "/readyz": ready}

    class Handler(MetricsHandler):
        registry = metrics.REGISTRY
        timeout = 10

        def do_GET(self) -> None:
            path = urlsplit(self.path).path
            if path == "/metrics":
                super().do_GET()
            elif path not in probes:
                self.send_error(HTTPStatus.NOT_FOUND)
            else:
                passed = probes[path]()
                self.send_response(HTTPStatus.OK if passed else HTTPStatus.SERVICE_UNAVAILABLE)
                self.end_headers()

    class Server(ThreadingHTTPServer):
        address_family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET

        def handle_error(self, *_: object) -> None:
            log.debug("a probe or scrape failed", exc_info=True)

    try:
        server = Server((settings.host, settings.port), Handler)
    except OSError as error:
        raise SettingsError(
            f"MODSTREAM_METRICS__PORT: cannot listen on {settings.host}:{settings.port}: "
            f"{error.strerror}"
        ) from None
    with server:
        threading.Thread(target=server.serve_forever, args=[0.1], daemon=True).start()
        log.info("serving metrics", extra={"host": settings.host, "port": server.server_port})
        try:
            yield
        finally:
            server.shutdown()
