"""Supervised training."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from modstream.model.layouts import Padded
from modstream.model.network import Network
from modstream.scoring import Floats, Task
from modstream.text.sequences import positions_in
from modstream_trainer.models.model import Model, tensors
from modstream_trainer.training.batching import LengthBuckets
from modstream_trainer.training.loop import Schedule, train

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
        self.windows, self._examples = model.windows(examples.texts), examples
        lengths = np.add.reduceat(self.windows.tokens.lengths, self.windows.firsts)
        window = model.spec.windowing.size
        lengths = np.minimum(lengths, MOST_WINDOWS * window)
        self._buckets = LengthBuckets(lengths, schedule.batch_size, schedule.seed, window)
        self.per_epoch = self._buckets.per_epoch

    def __getitem__(self, index: int) -> tuple[Tensor, ...]:
        rows, examples = self._buckets[index], self._examples
        counts = self.windows.counts[rows]
        kept = np.minimum(counts, MOST_WINDOWS)
        owner = np.repeat(np.arange(len(rows)), kept)
        chosen = (
            self.windows.firsts[rows][owner] + positions_in(kept) * counts[owner] // kept[owner]
        )
        weights = np.ones(len(rows)) if examples.weights is None else examples.weights[rows]
        return (
            *tensors(self.windows.tokens.take(chosen)),
            torch.from_numpy(owner),
            torch.from_numpy(examples.targets[rows]).float(),
            torch.from_numpy(weights).float(),
        )


class _Objective(nn.Module):
    def __init__(self, model: Model) -> None:
        super().__init__()
        self.network, self.task = model.network, model.spec.task
        self.flagged = [label in model.spec.sensitive for label in model.spec.labels]

    def forward(
        self, ids: Tensor, mask: Tensor, owner: Tensor, targets: Tensor, weights: Tensor
    ) -> Tensor:
        logits = self.network(ids, Padded(mask)).float()
        merged = self._merged(logits, owner, len(targets))
        return (losses(self.task, merged, targets) * weights).mean()

    def _merged(self, logits: Tensor, owner: Tensor, texts: int) -> Tensor:
        """As in serving: the worst window decides, or the mean where nothing is sensitive."""

        def per_text(values: Tensor, owner: Tensor, how: str) -> Tensor:
            start, index = (
                values.new_zeros(texts, values.shape[1]),
                owner[:, None].expand_as(values),
            )
            return start.scatter_reduce(0, index, values, how, include_self=False)

        if self.task != "multi-class":
            return per_text(logits, owner, "amax")
        if any(self.flagged):
            alarm = logits.detach().softmax(1)[:, self.flagged].sum(1, keepdim=True)
            worst = ~(alarm < per_text(alarm, owner, "amax")[owner]).squeeze(1)  # keeps NaN
            logits, owner = logits[worst], owner[worst]
        return per_text(logits, owner, "mean")


def fit(model: Model, examples: Examples, validation: Examples | None, schedule: Schedule) -> None:
    """Train `model` in place. With `validation`, keep the epoch whose loss there is lowest."""

    def validate() -> float:
        assert validation
        logits = torch.from_numpy(model.logits(validation.texts))
        targets = torch.from_numpy(validation.targets).float()
        scaled = (losses(model.spec.task, logits * scale, targets).numpy() for scale in _SCALES)
        return -float(min(np.average(loss, weights=validation.weights) for loss in scaled))

    batches = _Batches(model, examples, schedule)
    also = model.windows(validation.texts if validation else []).tokens.ids
    with _only_words(model.network, np.union1d(batches.windows.tokens.ids, also)):
        train(
            _Objective(model),
            batches,
            schedule,
            untrained=nn.ModuleList([model.network.head, model.network.classifier]),
            validate=validate if validation else None,
        )


class _SomeWords(nn.Embedding):
    """Part of an embedding table, under the ids of the whole."""

    def __init__(self, whole: nn.Embedding, ids: Tensor) -> None:
        super().__init__(len(ids), whole.embedding_dim, device="meta")
        self.weight = nn.Parameter(whole.weight.detach()[ids], whole.weight.requires_grad)
        self.places = nn.Buffer(ids.new_zeros(len(whole.weight)), persistent=False)
        self.places[ids] = torch.arange(len(ids), device=ids.device)

    def forward(self, ids: Tensor) -> Tensor:
        return super().forward(self.places[ids])


@contextmanager
def _only_words(network: Network, used: np.ndarray) -> Iterator[None]:
    """Spares every step the unused vectors, which can be most of a model's weights."""
    whole = network.embeddings.words
    ids = torch.from_numpy(used).long().to(whole.weight.device)
    network.embeddings.words = some = _SomeWords(whole, ids)
    try:
        yield
    finally:
        network.embeddings.words = whole.to(some.weight.device)
        whole.weight.data[ids] = some.weight.data
