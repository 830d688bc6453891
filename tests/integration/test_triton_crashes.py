"""Texts that kill Triton, or its Python backend, every time."""

import subprocess
import sys
from contextlib import closing, suppress

import pytest

from harness.rig import Rig
from harness.waiting import eventually
from modstream.errors import ScorerUnavailableError
from modstream.model.bundle import TRITON_MODEL
from modstream.scoring import Status
from modstream_worker.scoring.triton import TritonScorer
from modstream_worker.settings import TritonSettings
from modstream_worker.stream.dead_letters import DeadLetter
from modstream_worker.telemetry.health import Dependency
from tests.deploy.support import DEPLOY
from tests.models import copy_repository, distinct_texts

CRASHING_MODEL = """
import os, signal
from modstream import triton_model

class TritonPythonModel(triton_model.TritonPythonModel):
    def _score(self, values, explain):
        if any(b"kills the server" in value for value in values):
            os.kill(os.getppid(), signal.SIGKILL)
        if any(b"kills the" in value for value in values):
            os.kill(os.getpid(), signal.SIGKILL)
        return super()._score(values, explain)
"""


class Supervised:
    """A Triton, and what Kubernetes does with the liveness probe."""

    def __init__(self, server):
        self.server, self.restarts = server, 0

    def restart_if_dead(self):
        probe = [sys.executable, DEPLOY / "triton-probe.py", str(self.server.http_port)]
        if subprocess.run(probe, capture_output=True).returncode:
            self.restarts += 1
            self.server.start()


@pytest.fixture
def fragile(services, tmp_path):
    repository = copy_repository(tmp_path)
    (repository / TRITON_MODEL / "1/model.py").write_text(CRASHING_MODEL)
    return Supervised(services.triton(repository))


def test_a_text_that_kills_the_backend_becomes_the_only_dead_letter(kafka, fragile):
    texts = distinct_texts(12, phrases=(1, 1))
    texts[5] = "kills the backend"
    with Rig(kafka, triton__url=fragile.server.address) as rig:
        rig.send_texts(texts)
        worker = rig.worker()
        eventually(lambda: fragile.restart_if_dead() or rig.lag() == 0, 240)
        assert {verdict["id"] for verdict in rig.verdicts()} == set(range(12)) - {5}
        assert [DeadLetter.read(r).reason for r in rig.read(rig.dead)] == ["model_failed"]
        assert fragile.restarts == 4
        assert "kills" not in worker.log_text()


@pytest.mark.slow
@pytest.mark.parametrize(
    "culprit", ["kills the server", "kills the backend" + "很长。" * 3000], ids=["server", "long"]
)
def test_the_crash_may_take_the_server_or_leave_a_long_request_unanswered(fragile, culprit):
    texts = [*distinct_texts(3), culprit, *distinct_texts(3, seed=1)]
    settings = TritonSettings(url=fragile.server.address, timeout_seconds=5)

    def score():
        try:
            return scorer.score(texts)
        except ScorerUnavailableError:
            return fragile.restart_if_dead()

    with closing(TritonScorer(settings, Dependency("model"))) as scorer:
        scores = eventually(score, 240)
    assert scores.status.tolist() == [0, 0, 0, Status.MODEL_FAILED, 0, 0, 0]
    assert fragile.restarts == 4


@pytest.mark.slow
def test_a_backend_that_was_already_dead_gets_no_text_blamed(triton, fragile):
    def client(url):
        return closing(TritonScorer(TritonSettings(url=url), Dependency("model")))

    with (
        client(fragile.server.address) as only_fragile,
        client(f"ipv4:{fragile.server.address},{triton.address}") as both,
    ):
        for text in ["kills the backend", *["你好"] * 5]:
            with pytest.raises(ScorerUnavailableError, match="has died"):
                only_fragile.score([text])
        answers = []
        for text in distinct_texts(6):
            with suppress(ScorerUnavailableError):  # it may pick the dead one every time
                answers += both.score([text]).status.tolist()
        assert set(answers) == {Status.OK}
        fragile.restart_if_dead()

        def scored():
            with suppress(ScorerUnavailableError):
                return only_fragile.score(["你好"])

        assert eventually(scored).status.tolist() == [Status.OK]
