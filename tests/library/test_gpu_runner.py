"""What can be checked of the GPU runner without a GPU."""

import sys

import pytest
import torch

from modstream.engine import Engine
from modstream.errors import InputError
from modstream.model.layouts import Packed
from modstream.model.network import ACTIVATIONS, Network
from modstream.model.spec import Architecture

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs PyTorch's kernel compiler")


def test_a_missing_gpu_is_an_error_with_torchs_reason():
    with pytest.raises(InputError, match=r"no usable GPU cuda:99 for torch \S+: \w"):
        Engine(device="cuda:99")


@pytest.mark.parametrize("activation", ACTIVATIONS)
@torch.no_grad()
def test_fusing_keeps_each_activation(activation):
    from modstream.runners.gpu import fuse_activations

    torch.manual_seed(0)
    network = Network(Architecture(50, 16, 16, 1, 2, 32, 20, activation), 1).eval()
    ids, layout = torch.arange(20), Packed(torch.tensor([0, 20], dtype=torch.int32), 20)
    plain = network.encode(ids, layout)
    fuse_activations(network, activation)
    torch.testing.assert_close(network.encode(ids, layout), plain, atol=1e-3, rtol=0)
