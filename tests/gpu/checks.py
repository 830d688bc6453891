"""`make test-gpu`. The file's name keeps it out of `make test`; without a GPU, it fails."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from harness.rig import Rig
from harness.waiting import eventually
from modstream.engine import Engine
from modstream_trainer.export.cpu_graph import Drift
from modstream_trainer.export.repository import BUNDLE_LIMIT
from tests.models import distinct_texts

GPU = "cuda:0"
TEXTS = [
    "",
    "a\udc00b",
    "你就是个蠢货",
    "好的" * 80,
    "㍿" * 40_000,
    *distinct_texts(1000, phrases=(1, 20)),
]


@pytest.fixture(scope="module")
def cpu():
    return Engine(early_exit=False)


@pytest.fixture(scope="module")
def expected(cpu):
    return cpu.score(TEXTS).probabilities


def assert_close(found, expected):
    """As close as an export requires the CPU's 8-bit graph to be to the trained network."""
    drift = Drift.between(expected, found)
    print(drift)
    assert drift.mean <= BUNDLE_LIMIT.mean
    assert drift.worst <= BUNDLE_LIMIT.worst


def test_the_gpu_runner_gives_the_cpus_scores(expected):
    engine = Engine(device=GPU)
    assert_close(engine.score(TEXTS).probabilities, expected)
    alone = [engine.score([text], explain=True) for text in TEXTS[:4]]
    assert_close(np.concatenate([each.probabilities for each in alone]), expected[:4])
    assert alone[2].spans[0]


def test_two_engines_share_one_gpu_from_two_threads(expected):
    engines = [Engine(device=GPU) for _ in range(2)]
    with ThreadPoolExecutor() as pool:
        for scores in pool.map(lambda engine: engine.score(TEXTS), engines):
            assert_close(scores.probabilities, expected)


def test_kafka_to_kafka_with_triton_on_the_gpu(cpu, expected, kafka, services, monkeypatch):
    monkeypatch.setenv("MODSTREAM_DEVICE", GPU)
    with Rig(kafka, triton__url=services.triton().address) as rig:
        worker = rig.worker().ready()
        eventually(lambda: worker.metric("model_device", device="gpu") == 1)
        rig.send_texts(TEXTS)
        rig.wait_until_committed()
        verdicts = sorted(rig.verdicts(), key=lambda verdict: verdict["id"])
    assert [verdict["id"] for verdict in verdicts] == list(range(len(TEXTS)))
    found = [[verdict["scores"][label] for label in cpu.model().labels] for verdict in verdicts]
    assert_close(np.array(found), expected)
