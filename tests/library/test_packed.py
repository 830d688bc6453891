"""The GPU engine's packing and attention kernel, run on the CPU against the padded network."""

import os
import subprocess
import sys

import numpy as np
import pytest
import torch

from modstream.model.layouts import Packed, Padded
from modstream.model.network import Network
from modstream.model.spec import Architecture
from modstream.runners.packing import SIZES, packs
from modstream.text.sequences import Sequences


def random_windows(lengths):
    ids = np.random.default_rng(0).integers(0, 50, sum(lengths), dtype=np.int32)
    return Sequences(ids, np.array(lengths))


def largest_error(layout, head="cnn", layers=2, exits=(0, 1)):
    torch.manual_seed(0)
    shape = Architecture(50, 48, 48, layers, 2, 32, 160, head=head, filters=8, exits=exits)
    network = Network(shape, 3).eval()
    windows = random_windows([2, 3, 70, 2, 160, 9])
    ids, mask = map(torch.from_numpy, windows.padded())
    [(rows, size, numbers)] = packs(windows)
    numbers = torch.from_numpy(numbers)
    with torch.no_grad():
        packed = network(numbers[:size], layout(numbers[size:], size))[rows]
        return (packed - network(ids, Padded(mask))).abs().max().item()


@pytest.mark.parametrize(("head", "layers"), [("cnn", 2), ("cnn", 0), ("linear", 1), ("mlp", 1)])
def test_packed_texts_score_as_padded_ones(head, layers):
    assert largest_error(Packed, head, layers, tuple(range(layers))) < 1e-5


@pytest.mark.skipif(sys.platform != "linux", reason="PyTorch ships its kernel compiler on Linux")
def test_attention_kernel_matches_in_the_interpreter():
    script = (
        "from modstream.runners.gpu_attention import KernelPacked;"
        "from tests.library.test_packed import largest_error;"
        "print(largest_error(KernelPacked))"
    )
    environment = os.environ | {"TRITON_INTERPRET": "1"}  # read once, on import
    assert float(subprocess.check_output([sys.executable, "-c", script], env=environment)) < 1e-5


@pytest.mark.parametrize("lengths", [[2] * 40_000, [160] * 500, [128], [127, 2]])
def test_packs_hold_every_window_once_and_in_order(lengths):
    windows, ids, sizes = random_windows(lengths), [], []
    for rows, size, numbers in packs(windows):
        bounds = numbers[size:]
        assert size in SIZES
        ids += numbers[: bounds[-1]].tolist()
        sizes += np.diff(bounds)[: rows.stop - rows.start].tolist()
    assert (ids, sizes) == (windows.ids.tolist(), lengths)
