"""Supervised training."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from modstream.layouts import Padded
from modstream.scoring import Floats, Task
from modstream.sequences import positions_in
from modstream_trainer.batching import LengthBuckets
from modstream_trainer.model import Model, tensors
from modstream_trainer.training import Schedule, train

# Bounds a batch's memory: a longer text is represented by this many evenly spaced windows.
MOST_WINDOWS = 8
# Calibration will rescale the logits, so an epoch is judged at whichever scale suits it.
_SCALES = (0.3, 0.4, 0.5, 0.65, 0.8, 1.0)


@dataclass(frozen=True)
class Examples:
    texts: Sequence[str]
    targets: Floats  # [texts, labels], each from 0 to 1
    weights: Floats | None = None  # [texts]


def losses(task: Task, logits: Tensor, targets: Tensor) -> Tensor:
    """Cross-entropy per text."""
    if task == "multi-class":
        return functional.cross_entropy(logits, targets, reduction="none")
    return functional.binary_cross_entropy_with_logits(logits, targets, reduction="none").mean(1)


class _Batches:
    def __init__(self, model: Model, examples: Examples, schedule: Schedule) -> None:
        self._windows, self._examples = model.windows(examples.texts), examples
        lengths = np.add.reduceat(self._windows.tokens.lengths, self._windows.firsts)
        window = model.spec.windowing.size
        lengths = np.minimum(lengths, MOST_WINDOWS * window)
        self._buckets = LengthBuckets(lengths, schedule.batch_size, schedule.seed, window)
        self.per_epoch = self._buckets.per_epoch

    def __getitem__(self, index: int) -> tuple[Tensor, ...]:
        rows, examples = self._buckets[index], self._examples
        counts = self._windows.counts[rows]
        kept = np.minimum(counts, MOST_WINDOWS)
        owner = np.repeat(np.arange(len(rows)), kept)
        chosen = (
            self._windows.firsts[rows][owner] + positions_in(kept) * counts[owner] // kept[owner]
        )
        weights = np.ones(len(rows)) if examples.weights is None else examples.weights[rows]
        return (
            *tensors(self._windows.tokens.take(chosen)),
            torch.from_numpy(owner),
            torch.from_numpy(examples.targets[rows]).float(),
            torch.from_numpy(weights).float(),
        )


class _Objective(nn.Module):
    def __init__(self, model: Model) -> None:
        super().__init__()
        self.network, self.task = model.network, model.spec.task

    def forward(
        self, ids: Tensor, mask: Tensor, owner: Tensor, targets: Tensor, weights: Tensor
    ) -> Tensor:
        logits = self.network(ids, Padded(mask)).float()
        # A text is sensitive when any window is; a class describes the text as a whole.
        merge = "mean" if self.task == "multi-class" else "amax"
        merged = torch.zeros_like(targets).scatter_reduce(
            0, owner[:, None].expand_as(logits), logits, merge, include_self=False
        )
        return (losses(self.task, merged, targets) * weights).mean()


def fit(model: Model, examples: Examples, validation: Examples | None, schedule: Schedule) -> None:
    """Train `model` in place. With `validation`, keep the epoch whose loss there is lowest."""

    def validate() -> float:
        assert validation
        logits = torch.from_numpy(model.logits(validation.texts))
        targets = torch.from_numpy(validation.targets).float()
        scaled = (losses(model.spec.task, logits * scale, targets).numpy() for scale in _SCALES)
        return -float(min(np.average(loss, weights=validation.weights) for loss in scaled))

    train(
        _Objective(model),
        _Batches(model, examples, schedule),
        schedule,
        untrained=nn.ModuleList([model.network.head, model.network.classifier]),
        validate=validate if validation else None,
    )
