"""Supervised training."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from modstream.model.network import Network
from modstream.scoring import Floats, Task
from modstream.text.sequences import positions_in
from modstream_trainer.models.model import Model, tensors
from modstream_trainer.training.batching import LengthBuckets
from modstream_trainer.training.exits import exit_loss
from modstream_trainer.training.loop import Schedule, train
from modstream_trainer.training.noise import NO_NOISE, Noise

# Bounds a batch's memory: a longer text is represented by this many evenly spaced windows.
MOST_WINDOWS = 8
# Calibration will rescale the logits, so an epoch is judged at whichever scale suits it.
_SCALES = (0.3, 0.4, 0.5, 0.65, 0.8, 1.0)
_IMITATION = 0.3  # how much an early exit learns from the last head, rather than from labels


@dataclass(frozen=True)
class Examples:
    texts: Sequence[str]
    targets: Floats  # [texts, labels], each from 0 to 1; NaN where a label is unknown
    weights: Floats | None = None  # [texts]


def losses(task: Task, logits: Tensor, targets: Tensor) -> Tensor:
    """Cross-entropy per text. An unknown label adds nothing."""
    if task == "multi-class":
        return functional.cross_entropy(logits, targets, reduction="none")
    each = functional.binary_cross_entropy_with_logits(
        logits, targets.nan_to_num(), reduction="none"
    )
    return (each * ~targets.isnan()).mean(1)


class _Batches:
    def __init__(self, model: Model, examples: Examples, schedule: Schedule) -> None:
        self.windows, self._examples = model.windows(examples.texts), examples
        lengths = np.add.reduceat(self.windows.tokens.lengths, self.windows.firsts)
        window = self._window = model.spec.windowing.size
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
            *map(self._to_common_length, tensors(self.windows.tokens.take(chosen))),
            torch.from_numpy(kept),
            torch.from_numpy(examples.targets[rows]).float(),
            torch.from_numpy(weights).float(),
        )

    def _to_common_length(self, tokens: Tensor) -> Tensor:
        """A CPU compiles and keeps a kernel for each shape, so the fewer shapes, the better."""
        length = tokens.shape[1]
        step = max(4, 2 ** length.bit_length() // 16)
        return functional.pad(tokens, (0, min(-length % step, self._window - length)))


class _Objective(nn.Module):
    def __init__(self, model: Model, noise: Noise) -> None:
        super().__init__()
        self.network, self._spec, self._noise = model.network, model.spec, noise

    def forward(
        self, ids: Tensor, mask: Tensor, counts: Tensor, targets: Tensor, weights: Tensor
    ) -> Tensor:
        spec = self._spec
        ids, layout = self._noise(ids, mask, spec.windowing)
        states = self.network.states(ids, layout)
        logits = self.network.classify(states[-1], layout).float()
        # Merged as in serving, by the same code.
        merging = spec.merging(logits.detach().cpu().numpy(), counts.cpu().numpy())
        shares, penalty = (torch.from_numpy(part).to(logits) for part in merging)
        owner = torch.repeat_interleave(counts)

        def loss(of_windows: Tensor) -> Tensor:
            merged = (-penalty).index_add(0, owner, of_windows.float() * shares)
            return (losses(spec.task, merged, targets) * weights).mean()

        # Each head learns alone. Trained as one, they would lean on each other, and err together.
        early = self.network.exit_logits(states, layout)
        on_labels = sum(map(loss, early)) / max(len(early), 1)
        return loss(logits) + (1 - _IMITATION) * on_labels + _IMITATION * exit_loss(early, logits)


def fit(
    model: Model,
    examples: Examples,
    validation: Examples | None,
    schedule: Schedule,
    noise: Noise = NO_NOISE,
) -> None:
    """Train `model` in place. With `validation`, keep the epoch whose loss there is lowest."""

    def validate() -> float:
        assert validation
        logits = torch.from_numpy(model.logits(validation.texts))
        targets = torch.from_numpy(validation.targets).float()
        scaled = (losses(model.spec.task, logits * scale, targets).numpy() for scale in _SCALES)
        return -float(min(np.average(loss, weights=validation.weights) for loss in scaled))

    batches, network = _Batches(model, examples, schedule), model.network
    also = model.windows(validation.texts if validation else []).tokens.ids
    with _only_words(network, np.union1d(batches.windows.tokens.ids, also)):
        train(
            _Objective(model, noise),
            batches,
            schedule,
            untrained=nn.ModuleList([network.head, network.classifier, network.exits]),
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
