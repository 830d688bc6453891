"""The model's interface, as any Triton client sees it."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from tritonclient import grpc
from tritonclient.utils import InferenceServerException

from harness.waiting import eventually
from modstream.engine import Engine
from modstream.model.bundle import TRITON_MODEL, Bundle, model_repository
from modstream.scoring import MAX_TEXT_CHARACTERS, ModelInfo, Status
from modstream_worker.stack import Triton
from tests.models import copy_repository

TEXTS = ["你真是个蠢货", "今天天气不错", "", "a\udc00b", "末尾\0", "很长的帖子。" * 400]

# Stands in for a text that crashes the network. It is slow, so that other requests queue up.
FRAGILE_MODEL = """
import threading, time
from modstream import triton_model

next_came = threading.Event()

class TritonPythonModel(triton_model.TritonPythonModel):
    def _score(self, values, explain):
        time.sleep(0.05)
        if b"the next" in values:
            next_came.set()
        if b"waits for the next" in values:
            print("is waiting", flush=True)
            assert next_came.wait(30)
        if b"poison" in values:
            raise RuntimeError("out of memory")
        return super()._score(values, explain)
"""


@pytest.fixture(scope="module")
def engine():
    return Engine()


@pytest.fixture
def repository(tmp_path):
    return shutil.copytree(model_repository(), tmp_path / "我的 model's (new)")


@pytest.fixture(scope="module")
def fragile(provider, tmp_path_factory):
    repository = copy_repository(tmp_path_factory.mktemp("fragile"))
    (repository / TRITON_MODEL / "1/model.py").write_text(FRAGILE_MODEL)
    with provider.Triton(repository) as server:
        yield server


def infer(server, texts, *outputs, explain=False, seconds=60):
    values = [t if isinstance(t, bytes) else t.encode(errors="surrogatepass") for t in texts]
    inputs = [grpc.InferInput("text", [len(texts), 1], "BYTES")]
    inputs[0].set_data_from_numpy(np.array(values, object)[:, None])
    if explain:
        inputs.append(grpc.InferInput("explain", [len(texts), 1], "BOOL"))
        inputs[1].set_data_from_numpy(np.ones((len(texts), 1), bool))
    wanted = [grpc.InferRequestedOutput(name) for name in outputs]
    with grpc.InferenceServerClient(server.address) as client:
        result = client.infer(TRITON_MODEL, inputs, outputs=wanted, client_timeout=seconds)
    return [result.as_numpy(name) for name in outputs]


def serving(server):
    digest, info = infer(server, [""], "digest", "info")
    model = ModelInfo.from_json(info.item())
    assert bytes(digest[0]).hex() == model.digest
    return model


def test_scores_and_model_match_the_engine(triton, engine):
    scores, status = infer(triton, TEXTS, "scores", "status")
    assert scores == pytest.approx(engine.score(TEXTS).probabilities, abs=0.01)
    assert not status.any()
    assert serving(triton) == engine.model()


def test_bad_text_fails_only_its_own_row(triton, engine):
    texts = [b"\xff\xfe", TEXTS[0], "长" * (MAX_TEXT_CHARACTERS + 1)]
    scores, status = infer(triton, texts, "scores", "status")
    assert status.ravel().tolist() == [Status.NOT_UTF8, Status.OK, Status.TOO_LONG]
    assert np.isnan(scores[[0, 2]]).all()
    assert scores[1] == pytest.approx(engine.score(TEXTS[:1]).probabilities[0], abs=0.01)


def test_spans_come_on_request(triton, engine):
    [asked] = infer(triton, TEXTS[:1], "spans", explain=True)
    [unasked] = infer(triton, TEXTS[:1], "spans")
    expected = engine.score(TEXTS[:1], explain=True).spans[0]
    assert expected
    assert [tuple(span[:2]) for span in json.loads(asked.item())] == [s[:2] for s in expected]
    assert json.loads(unasked.item()) == []


def test_a_long_request_that_fails_gets_its_error(fragile):
    with pytest.raises(InferenceServerException, match="out of memory"):
        infer(fragile, ["poison"], "scores", explain=True)


def test_a_slow_explanation_holds_up_nobody_else(fragile):
    with ThreadPoolExecutor() as pool:
        explained = pool.submit(infer, fragile, ["waits for the next"], "status", explain=True)
        eventually(lambda: "is waiting" in fragile.log_text())
        infer(fragile, ["the next"], "status")
        assert explained.result()[0].item() == Status.OK


def test_triton_survives_a_crowd_of_short_explained_and_cancelled_requests(triton, engine):
    expected = engine.score(TEXTS[:2]).probabilities

    def ask(number):
        if number % 4:
            [scores] = infer(triton, TEXTS[:2], "scores", explain=number % 2)
            assert scores == pytest.approx(expected, abs=0.01)
        else:
            with pytest.raises(InferenceServerException, match="DEADLINE"):
                infer(triton, ["很长的帖子。" * 20_000], "scores", seconds=0.05)

    with ThreadPoolExecutor(12) as pool:
        list(pool.map(ask, range(160)))


def test_merged_requests_keep_their_own_rows_and_failures(fragile, engine):
    batches = [TEXTS[row % 3 : 2 + row % 5] or TEXTS for row in range(24)]
    with ThreadPoolExecutor(8) as pool:
        answers = [pool.submit(infer, fragile, batch, "scores") for batch in batches[:6]]
        poisoned = pool.submit(infer, fragile, ["poison"], "scores")
        answers += [pool.submit(infer, fragile, batch, "scores") for batch in batches[6:]]

    for batch, answer in zip(batches, answers, strict=True):
        assert answer.result()[0] == pytest.approx(engine.score(batch).probabilities, abs=0.01)
    with pytest.raises(InferenceServerException, match="out of memory"):
        poisoned.result()
    with grpc.InferenceServerClient(fragile.address) as client:
        [counts] = client.get_inference_statistics(TRITON_MODEL).model_stats
    assert counts.execution_count < len(batches)


def test_a_model_that_must_have_a_gpu_stops_triton_and_says_why(monkeypatch):
    monkeypatch.setenv("MODSTREAM_DEVICE", "cuda:0")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    server = Triton()
    with closing(server):
        server.launch()
        eventually(lambda: not server.alive())
        assert "asks for a GPU, and Triton gave the model none" in server.log_text()


def test_version_is_published_and_rolled_back_while_serving(services, repository, tmp_path):
    server = services.triton(repository)
    first = serving(server)
    versions = repository / TRITON_MODEL
    draft = shutil.copytree(versions / "1", tmp_path / "draft")
    spec = replace(Bundle.open(draft / "bundle").spec, block_at=0.999)
    second = Bundle.seal(draft / "bundle", spec)

    with ThreadPoolExecutor() as pool:
        long = pool.submit(infer, server, ["很长的帖子。" * 5000], "status")
        draft.rename(versions / "2")
        eventually(lambda: serving(server).digest == second.digest)
        assert long.result()[0].item() == Status.OK

    (versions / "2").rename(draft)
    eventually(lambda: serving(server) == first)

    (draft / "bundle/tokenizer.json").write_text("{}")
    draft.rename(versions / "3")
    eventually(lambda: "is damaged" in server.log_text())
    assert serving(server) == first
