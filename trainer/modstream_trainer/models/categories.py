"""Giving a trained model more categories."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import nn

from modstream.errors import InputError
from modstream.scoring import NEVER, Category
from modstream_trainer.models.model import Model

_RARE = -4.0  # the logit at which a new category starts


def add_categories(model: Model, names: Sequence[str]) -> None:
    """The model becomes multi-label. Its answers in the old categories stay exactly the same."""
    spec = model.spec
    if spec.task == "multi-class":
        raise InputError("a multi-class model cannot take more classes: train a new one")
    for part in (model.network, *model.network.exits):
        assert isinstance(part.classifier, nn.Linear)
        part.classifier = _widened(part.classifier, len(names))
    model.spec = replace(
        spec,
        task="multi-label",
        labels=(*spec.labels, *names),
        sensitive=(*spec.sensitive, *names) if spec.sensitive else (),
        # Nothing is blocked in a new category until its threshold has been measured.
        categories={**spec.categories, **dict.fromkeys(names, Category(0.5, NEVER))},
        exit_below=(),
    )


@torch.no_grad()
def _widened(old: nn.Linear, more: int) -> nn.Linear:
    new = nn.Linear(old.in_features, old.out_features + more, device=old.weight.device)
    new.weight.copy_(nn.functional.pad(old.weight, (0, 0, 0, more)))
    new.bias.copy_(nn.functional.pad(old.bias, (0, more), value=_RARE))
    return new
