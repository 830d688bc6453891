"""The stack's services in testcontainers. Untested: no Docker engine has run this file yet.

Containers share the host's network and scratch folder, so the stack's own arguments and files
apply unchanged.
"""

import os
import subprocess
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

from docker.errors import APIError, DockerException
from testcontainers.core.container import DockerContainer
from testcontainers.core.docker_client import DockerClient
from testcontainers.core.utils import inside_container

from modstream_worker import stack
from modstream_worker.stack.kafka import JAVA_OPTIONS, KAFKA_VERSION

ROOT = Path(__file__).parents[1]


def engine_answers():
    """False from inside a container, whose loopback and folders are not the engine's."""
    if inside_container():
        return False
    if not (os.environ.get("DOCKER_HOST") or Path("/var/run/docker.sock").exists()):
        return False
    try:
        return DockerClient().client.ping()
    except (DockerException, OSError):
        return False


class InContainer:
    """Replaces the process handling of a `Service`."""

    _container = None

    def spawn(self, command, environment):
        self.kill()
        program, *arguments = map(str, command)
        container = DockerContainer(
            self.image(),
            command=arguments,
            env=environment,
            volumes=[(folder, folder, "rw") for folder in (tempfile.gettempdir(), str(ROOT))],
            entrypoint=[program],
            network="host",  # testcontainers may overrule `network_mode`
            user=os.getuid(),
            shm_size="1g",
        )
        self._container = container.start().get_wrapped_container()

    @property
    def pid(self):
        return self._container.attrs["State"]["Pid"] if self.alive() else None

    def alive(self):
        if self._container is None:
            return False
        self._container.reload()
        return self._container.status != "exited"

    def wait(self):
        return self._container.wait()["StatusCode"]

    def log_text(self):
        return self._container.logs().decode(errors="replace")

    def send_signal(self, number):
        if self._container:
            with suppress(APIError):  # it has exited
                self._container.kill(int(number))

    signal_tree = send_signal

    def kill(self):
        if self._container:
            self._container.remove(force=True, v=True)
            self._container = None


class Broker(InContainer, stack.Broker):
    def image(self):
        return f"apache/kafka:{KAFKA_VERSION}"

    def _program(self):
        return ["java", *JAVA_OPTIONS, "-Dlog4j2.level=INFO", "-cp", "/opt/kafka/libs/*"], {}


class Kafka(stack.Kafka):
    broker_class = Broker


class Redis(InContainer, stack.Redis):
    def image(self):
        return "redis:8.2.1"

    def _program(self):
        return ["redis-server"], {}


class Triton(InContainer, stack.Triton):
    @staticmethod
    @cache
    def image():
        """Built by the `docker` command: the Python client lacks BuildKit, and `RUN --mount`."""
        tag = "modstream-triton:test"
        build = ["docker", "build", "-f", "deploy/Dockerfile", "--target", "triton", "-t", tag, "."]
        subprocess.run(build, cwd=ROOT, check=True)
        return tag

    def _program(self):
        return ["tritonserver"], {}
