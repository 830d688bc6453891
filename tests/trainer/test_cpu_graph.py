"""The CPU graph against the PyTorch network that it is derived from."""

import numpy as np
import pytest
import torch

from modstream.engine import Engine
from modstream.model.bundle import CPU_GRAPH
from modstream.model.layouts import Padded
from modstream.runners.cpu import CpuRunner
from modstream.scoring import Status
from modstream_trainer.export.cpu_graph import add_cpu_graph
from modstream_trainer.export.quantizing import quantize
from modstream_trainer.models.model import Model, tensors
from tests.models import distinct_texts
from tests.trainer.random_models import random_model

TEXTS = distinct_texts(120)
UNSEEN = ["好", "ok", "", "今天天气不错。" * 60, *distinct_texts(30, seed=1, phrases=(1, 9))]


def is_int8(bundle):
    return b"MatMulInteger" in (bundle.folder / CPU_GRAPH).read_bytes()


def largest_gap(bundle):
    served = Engine(bundle.folder).score(UNSEEN).probabilities
    return np.abs(served - Model.load(bundle.folder).probabilities(UNSEEN)).max()


@pytest.mark.parametrize(
    "shape",
    [
        {},
        {"layers": 0, "width": 31, "embedding_width": 31, "kernels": (1, 5)},
        {"head": "linear", "activation": "gelu_new", "embedding_width": 8},
        {"head": "mlp", "activation": "gelu"},
        {"layers": 3, "exits": (0, 1, 2)},
    ],
)
@pytest.mark.parametrize(("texts", "tolerance"), [(TEXTS[:5], 1e-5), (TEXTS, 0.02)])
def test_graph_scores_as_the_network_does(tmp_path, shape, texts, tolerance):
    random_model(**shape).save(tmp_path)
    bundle = add_cpu_graph(tmp_path, texts)
    assert is_int8(bundle) == (texts is TEXTS)
    assert largest_gap(bundle) < tolerance


def test_activations_are_the_networks(tmp_path):
    random_model().save(tmp_path)
    bundle, model = add_cpu_graph(tmp_path), Model.load(tmp_path)
    windows, network = model.windows(UNSEEN).tokens, model.network.cpu()
    ids, mask = tensors(windows)
    with torch.no_grad():
        expected = network.head.activations(network.encode(ids, Padded(mask)), Padded(mask))[mask]
    np.testing.assert_allclose(CpuRunner(bundle).activations(windows), expected, atol=1e-4)


def test_model_that_int8_would_spoil_stays_exact(tmp_path):
    model = random_model()
    classifier = model.network.classifier
    with torch.no_grad():  # the score now turns on differences far finer than 8 bits
        classifier.weight *= 300
        classifier.bias -= torch.from_numpy(model.logits(TEXTS).mean(axis=0))
    model.save(tmp_path)
    bundle = add_cpu_graph(tmp_path, TEXTS)
    assert not is_int8(bundle)
    assert largest_gap(bundle) < 1e-3


def test_one_huge_channel_does_not_cost_the_others_their_precision(tmp_path):
    model = random_model()
    with torch.no_grad():
        model.network.layers[-1].output_norm.weight[0] *= 100
        for convolution in model.network.head.convolutions:
            convolution.weight[:, :: model.spec.architecture.width] /= 100
    model.save(tmp_path)
    bundle = add_cpu_graph(tmp_path, TEXTS)
    assert is_int8(bundle)
    assert largest_gap(bundle) < 0.02


def test_no_two_products_can_overflow_16_bits():
    model = random_model()
    for layer in quantize(model, model.windows(TEXTS).tokens).values():
        pairs = layer.weight.int().unflatten(1, (-1, 2)).sum(2)
        assert 100 < pairs.abs().max() <= (2**15 - 1) // 255


@pytest.mark.parametrize("texts", [(), TEXTS])
def test_nan_fails_only_the_texts_that_meet_it(tmp_path, texts):
    model = random_model()
    model.network.embeddings.words.weight.data[model.encoder.tokenizer.token_to_id("龙")] = np.nan
    model.save(tmp_path)
    add_cpu_graph(tmp_path, texts)
    status = Engine(tmp_path).score(["你好", "一条龙服务", "谢谢"]).status
    assert status.tolist() == [Status.OK, Status.MODEL_FAILED, Status.OK]


@pytest.mark.parametrize("part", ["layers.0.qkv", "layers.1.up", "head.convolutions.0"])
def test_nan_in_a_layer_is_never_a_score(tmp_path, part):
    model = random_model()
    model.network.get_submodule(part).weight.data[0, 0] = np.nan
    model.save(tmp_path)
    add_cpu_graph(tmp_path, TEXTS)
    assert Engine(tmp_path).score(["你好"]).status.tolist() == [Status.MODEL_FAILED]
