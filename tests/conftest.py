"""Real Kafka, Redis and Triton for every test that asks. A server that fails to start fails it."""

import os
import tempfile
from contextlib import ExitStack

import pytest

from modstream_worker import stack
from tests import containers


def pytest_addoption(parser):
    parser.addoption(
        "--services",
        choices=["auto", "containers", "local"],
        default="auto",
        help="where Kafka, Redis and Triton run; auto: in containers if a Docker engine answers",
    )


def pytest_configure(config):
    """A developer's own settings must not point tests at a live system, nor tests leave state."""
    for name in [name for name in os.environ if name.startswith("MODSTREAM_")]:
        del os.environ[name]
    state = tempfile.TemporaryDirectory(prefix="modstream-state-")
    config.add_cleanup(state.cleanup)
    os.environ["XDG_STATE_HOME"] = state.name


class Services(ExitStack):
    """Starts servers, with the arguments of the stack's classes, and removes them on exit."""

    def __init__(self, provider):
        super().__init__()
        self._provider = provider

    def kafka(self, *arguments, **options):
        return self.enter_context(self._provider.Kafka(*arguments, **options))

    def redis(self, *arguments, **options):
        return self.enter_context(self._provider.Redis(*arguments, **options))

    def triton(self, *arguments, **options):
        return self.enter_context(self._provider.Triton(*arguments, **options))


@pytest.fixture(scope="session")
def provider(pytestconfig):
    """The module whose `Kafka`, `Redis` and `Triton` classes this run uses."""
    choice = pytestconfig.getoption("services")
    if choice == "containers" or (choice == "auto" and containers.engine_answers()):
        return containers
    return stack


@pytest.fixture
def services(provider):
    """For servers that one test has to itself."""
    with Services(provider) as started:
        yield started


@pytest.fixture(scope="session")
def kafka(provider):
    with provider.Kafka() as server:
        yield server


@pytest.fixture(scope="session")
def redis(provider):
    with provider.Redis() as server:
        yield server


@pytest.fixture(scope="session")
def triton(provider):
    with provider.Triton() as server:
        yield server
