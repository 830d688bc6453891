import torch

from modstream.text.windows import Windowing
from modstream_trainer.training.noise import NO_NOISE, Noise

WINDOWING = Windowing(start_id=1, end_id=2, size=32)


def batch():
    torch.manual_seed(0)
    ids = torch.randint(3, 1000, (500, 10))
    ids[:, 0], ids[:, 7], ids[:, 8:] = 1, 2, 0
    return ids, ids > 0


def test_without_noise_a_batch_is_as_it_is_served():
    ids, mask = batch()
    noisy, layout = NO_NOISE(ids, mask, WINDOWING)
    assert noisy.equal(ids)
    assert layout.positions().tolist() == list(range(10))


def test_swaps_spare_markers_and_padding():
    ids, mask = batch()
    changed = Noise(swapped=0.2)(ids, mask, WINDOWING)[0] != ids
    assert 0.15 < changed[:, 1:7].float().mean() < 0.25
    assert not changed[:, [0, 7, 8, 9]].any()


def test_shifted_texts_stay_in_order_and_reach_every_position():
    positions = Noise(shifted=1)(*batch(), WINDOWING)[1].positions()
    assert (positions.diff() == 1).all()
    assert positions.unique().tolist() == list(range(WINDOWING.size))
