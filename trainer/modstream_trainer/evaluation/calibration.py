"""Calibrates a model's probabilities, and fits its default thresholds."""

from dataclasses import replace

import numpy as np
import torch

from modstream.model.spec import Spec
from modstream.scoring import Category, Floats
from modstream_trainer.evaluation.traffic import Flags, Traffic
from modstream_trainer.models.model import Model
from modstream_trainer.training.supervised import Examples, losses

_BIAS_SPREAD = 2.0  # how far, in logits, a calibration is expected to move the scores


def calibrate(model: Model, validation: Examples) -> None:
    """Fit a scale and a bias to the logits (Platt scaling), and fold them into the classifiers."""
    spec, windows = model.spec, model.windows(validation.texts)
    window_logits = model.window_logits(windows.tokens)
    raw = replace(spec, length_penalty=0.0).text_logits(window_logits, windows)
    penalty = spec.text_logits(window_logits, windows) - raw
    weights = np.ones(len(raw)) if validation.weights is None else validation.weights
    weights = weights * (windows.tokens.lengths[windows.firsts] > 2)  # blanks skip the network
    parts = (torch.from_numpy(part).double() for part in (raw, penalty, validation.targets))
    logits, offsets, targets = parts
    counts = torch.from_numpy(weights / weights.mean()).double()

    labels = len(spec.labels)
    log_scale = torch.zeros(1 if spec.task == "multi-class" else labels, dtype=torch.double)
    bias = torch.zeros(labels, dtype=torch.double)
    optimizer = torch.optim.LBFGS(
        [log_scale.requires_grad_(), bias.requires_grad_()],
        max_iter=100,
        line_search_fn="strong_wolfe",
    )

    def cost() -> torch.Tensor:
        optimizer.zero_grad()
        misfit = losses(spec.task, logits * log_scale.exp() + bias + offsets, targets) @ counts
        # The prior keeps a few rows, or rows without one mistake, from moving scores far.
        prior = (log_scale.square().sum() + (bias / _BIAS_SPREAD).square().sum()) / 2
        total = misfit * len(log_scale) + prior  # `losses` averages over independent labels
        total.backward()
        return total.detach()

    optimizer.step(cost)
    with torch.no_grad():
        for part in (model.network, *model.network.exits):
            classifier = part.classifier
            assert isinstance(classifier, torch.nn.Linear)
            scale = log_scale.exp().to(classifier.weight)
            classifier.weight.mul_(scale[:, None])
            classifier.bias.mul_(scale).add_(bias.to(classifier.bias))


def fit_thresholds(scores: Floats, truth: Flags, sensitive_share: float | None) -> Category | None:
    """None unless some texts are sensitive and some are not."""
    if truth.all() or not truth.any():
        return None
    review_at, block_at = Traffic(scores, truth, None, sensitive_share).thresholds()
    # A small validation part can show no mistakes where live traffic will have some.
    return Category(review_at, max(block_at, Spec.block_at))
