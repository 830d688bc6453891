"""Early exits: small heads before the last layers, where plainly harmless windows leave."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import expit
from torch import Tensor, nn
from torch.nn import functional

from modstream.errors import InputError
from modstream.model.network import Exit
from modstream.scoring import Floats
from modstream_trainer.models.model import Model

EXIT_LAYERS = (0, 1, 2)
# Each exit may let this share of the full model's flags leave, in each category.
LOST_FLAGS = 0.003
_FEWEST_FLAGS = 20  # in a category; fewer cannot show where its texts score
_HIGHEST_BAR = 0.6  # as a share of `review_at`

Bars = tuple[tuple[float, ...], ...]  # [exits][labels]


def add_exits(model: Model) -> None:
    """Untrained and shut. Train the model, then call `place_exits`."""
    spec = model.spec
    if spec.task == "multi-class" or set(spec.sensitive) != set(spec.labels):
        raise InputError("an early exit needs a model whose categories are all sensitive")
    layers = tuple(layer for layer in EXIT_LAYERS if layer < spec.architecture.layers)
    shape = replace(spec.architecture, exits=layers)
    exits = nn.ModuleList(Exit(shape, len(spec.labels)) for _ in layers)
    model.network.exits = exits.to(model.network.classifier.weight.device)
    model.network.exit_layers = layers
    model.spec = replace(spec, architecture=shape, exit_below=())


def exit_loss(early: Sequence[Tensor], logits: Tensor) -> Tensor:
    """Teaches each exit the last head's answer, window by window."""
    wanted = logits.detach().sigmoid()
    misfits = [functional.binary_cross_entropy_with_logits(each.float(), wanted) for each in early]
    return sum(misfits, logits.new_zeros(())) / max(len(early), 1)


def place_exits(model: Model, *samples: Sequence[str], at_most: Bars = ()) -> None:
    """Set the bars below which a window leaves, low enough for each of `samples`.

    The texts need no labels, but should include some that the model flags in each category.
    `at_most` has earlier bars, for the first categories. They may rest on harder texts than these.
    """
    if not model.spec.architecture.exits:
        return
    info = model.spec.info("")
    review_at = [min(info.category(name).review_at, 0.99) for name in info.labels]
    windows = (model.windows(list(dict.fromkeys(each))).tokens for each in samples if each)
    scores = [expit(model.window_logits_by_depth(each)) for each in windows]
    bars = tuple(
        tuple(
            _bar([each[depth, each[-1, :, label] >= limit, label] for each in scores], limit)
            for label, limit in enumerate(review_at)
        )
        for depth in range(len(model.spec.architecture.exits))
    )
    if at_most:
        bars = tuple(
            (*map(min, new, old), *new[len(old) :]) for new, old in zip(bars, at_most, strict=True)
        )
    model.spec = replace(model.spec, exit_below=bars)


def _bar(of_flagged: list[Floats], review_at: float) -> float:
    """`of_flagged` has, for each sample, the exit's scores for what the full network flags."""
    highest = _HIGHEST_BAR * review_at
    bars = [np.quantile(each, LOST_FLAGS) for each in of_flagged if len(each) >= _FEWEST_FLAGS]
    # With too few flags to go by, the bar is far below any of them.
    bar = min(highest, *bars) if bars else np.concatenate(of_flagged).min(initial=highest) / 10
    return float(f"{bar:.3g}")
