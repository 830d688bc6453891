"""Early exits: small heads on the first layers, which let plainly harmless windows leave."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from scipy.special import expit, logit
from torch import Tensor, nn
from torch.nn import functional

from modstream.errors import InputError
from modstream.model.network import Exit
from modstream.scoring import Floats
from modstream_trainer.models.model import Model

EXIT_LAYERS = (1, 2)
# Each exit may let this share of the full model's flags leave, in each category.
LOST_FLAGS = 0.005
_FEWEST_FLAGS = 20  # in a category; fewer cannot show where its texts score
_HIGHEST_BAR = 0.4  # as a share of `review_at`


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
    """Teaches each exit the last layer's answer, window by window."""
    wanted = logits.detach().sigmoid()
    misfits = [functional.binary_cross_entropy_with_logits(each.float(), wanted) for each in early]
    return sum(misfits, logits.new_zeros(())) / max(len(early), 1)


def place_exits(model: Model, texts: Sequence[str]) -> None:
    """Fit the exits' scores to the full model's, and set the bars below which a window leaves.

    `texts` need no labels, but should include some that the model flags in each category.
    """
    if not model.spec.architecture.exits:
        return
    *early, final = model.window_logits_by_depth(model.windows(texts).tokens)
    info = model.spec.info("")
    review_at = np.array([min(info.category(name).review_at, 0.99) for name in info.labels])
    flagged = final >= logit(review_at)
    bars = []
    for head, logits in zip(model.network.exits, early, strict=True):
        assert isinstance(head, Exit)
        # Calibration shifts the last layer's logits after training, and the exits must follow.
        shift = np.array([_shift(*pair) for pair in zip(logits.T, final.T, strict=True)])
        head.classifier.bias.data += torch.from_numpy(shift).to(head.classifier.bias)
        columns = zip((logits + shift).T, flagged.T, review_at, strict=True)
        bars.append(tuple(_bar(column[flags], limit) for column, flags, limit in columns))
    model.spec = replace(model.spec, exit_below=tuple(bars))


def _shift(early: Floats, final: Floats) -> float:
    """What to add to `early`, so that its mean probability is that of `final`."""
    shifts = np.linspace(-6, 6, 121)
    return float(
        shifts[np.abs(expit(early + shifts[:, None]).mean(1) - expit(final).mean()).argmin()]
    )


def _bar(of_flagged: Floats, review_at: float) -> float:
    """With too few flags to go by, the bar is far below any of them."""
    bar = min(
        expit(np.quantile(of_flagged, LOST_FLAGS)) if len(of_flagged) else 1,
        _HIGHEST_BAR * review_at,
    )
    return float(f"{bar if len(of_flagged) >= _FEWEST_FLAGS else bar / 10:.3g}")
