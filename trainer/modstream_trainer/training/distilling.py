"""Teaching a small BERT-CNN to answer, and to read, as a large model does."""

import random
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils import parametrize

from modstream.model.layouts import Padded
from modstream.model.network import Network
from modstream.text.folding import HAN
from modstream_trainer.models.model import Model, tensors
from modstream_trainer.models.vocabulary import sound
from modstream_trainer.training.batching import LengthBuckets
from modstream_trainer.training.loop import Schedule, train
from modstream_trainer.training.supervised import losses

TEMPERATURE = 2.0
DEFAULT_SCHEDULE = Schedule(epochs=4, batch_size=128, learning_rate=1e-3)

# Matching the teacher's token vectors stands in for pre-training. It fades out by this share of
# the run, which leaves the student's whole capacity to the answers.
READING_WEIGHT, READING_ENDS = 4.0, 0.85

# From a text, what the teacher is shown and what the student is shown.
Views = Callable[[str, random.Random], tuple[str, str]]


@dataclass(frozen=True)
class StudentSize:
    layers: int = 4
    width: int = 256
    feed_forward: int = 512
    filters: int = 64


def distill(
    teacher: Model,
    texts: Sequence[str],
    size: StudentSize,
    schedule: Schedule = DEFAULT_SCHEDULE,
    views: Views = lambda text, _: (text, text),
) -> Model:
    """A new student, trained on what the teacher makes of `texts`, which need no labels."""
    torch.manual_seed(schedule.seed)
    student = _new_student(teacher, size)
    words = student.network.embeddings.words
    parametrize.register_parametrization(words, "weight", _SharedSounds(student))
    train(_Objective(teacher, student), _Batches(teacher, texts, views, schedule), schedule)
    parametrize.remove_parametrizations(words, "weight")
    return student


def _new_student(teacher: Model, size: StudentSize) -> Model:
    shape = replace(
        teacher.spec.architecture,
        **vars(size),
        embedding_width=size.width,
        heads=size.width // 64 if size.width % 64 == 0 else 1,
        positions=teacher.spec.windowing.size,
        activation="relu",  # folds into the matrix product before it
        head="cnn",
    )
    network = Network(shape, len(teacher.spec.labels))
    _drop_dropout(network)

    # Start from the teacher's embeddings, along their main directions.
    source, target = teacher.network.embeddings, network.embeddings
    centre = source.words.weight.detach().mean(0)
    words = (source.words.weight.detach() - centre).cpu()
    axes = torch.linalg.svd(words, full_matrices=False).Vh[: size.width].T
    target.words.weight.data.normal_(std=0.02)[:, : axes.shape[1]] = words @ axes
    if target.positions is not None:
        target.positions.weight.data.normal_(std=0.02)
    spec = replace(teacher.spec, architecture=shape, unsure=None)
    return Model(spec, teacher.encoder, network)


def _drop_dropout(network: Network) -> None:
    """A student underfits as it is."""
    for module in network.modules():
        if isinstance(module, nn.Dropout):
            module.p = 0.0


class _SharedSounds(nn.Module):
    """Adds one vector to all tokens that sound alike, so a lesson carries over to homophones."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        shape, tokenizer = model.spec.architecture, model.encoder.tokenizer
        tokens = (tokenizer.id_to_token(index) or "" for index in range(shape.vocabulary))
        sounds = [sound(t) if HAN.fullmatch(t) else t for t in tokens]
        distinct, groups = np.unique(sounds, return_inverse=True)
        self.groups = nn.Buffer(torch.from_numpy(groups))
        self.vectors = nn.Parameter(torch.zeros(len(distinct), shape.width))

    def forward(self, words: Tensor) -> Tensor:
        return words + functional.embedding(self.groups, self.vectors)


class _Batches:
    def __init__(
        self, model: Model, texts: Sequence[str], views: Views, schedule: Schedule
    ) -> None:
        self._spec, self._encoder = model.spec, model.encoder
        self._views, self._schedule = views, schedule
        room = model.spec.windowing.size - 2
        self._texts = [text[at : at + room] for text in texts for at in range(0, len(text), room)]
        lengths = np.array([len(text) for text in self._texts])
        self._buckets = LengthBuckets(lengths, schedule.batch_size, schedule.seed)
        self.per_epoch = self._buckets.per_epoch

    def __getitem__(self, index: int) -> tuple[Tensor, ...]:
        rng = random.Random(hash((self._schedule.seed, index)))
        pairs = [self._views(self._texts[row], rng) for row in self._buckets[index]]
        shown, seen = (self._spec.windows(self._encoder, side) for side in zip(*pairs, strict=True))
        # A text that outgrew one window may have lost the part that matters.
        whole = seen.counts <= shown.counts
        progress = index / (self.per_epoch * self._schedule.epochs)
        return (
            *tensors(shown.tokens.take(shown.firsts)),
            *tensors(seen.tokens.take(seen.firsts)),
            torch.from_numpy(whole),
            torch.tensor(READING_WEIGHT * max(0, 1 - progress / READING_ENDS)),
        )


class _Objective(nn.Module):
    """Matches the teacher's answer and, where their tokens line up, its token vectors."""

    def __init__(self, teacher: Model, student: Model) -> None:
        super().__init__()
        self.task = teacher.spec.task
        self.student = student.network
        self.teacher = deepcopy(teacher.network).requires_grad_(False)
        self.bridge = nn.Linear(student.spec.architecture.width, teacher.spec.architecture.width)
        on_gpu = torch.cuda.is_available()
        # A small network on a GPU is all memory traffic, which fused kernels save.
        self._loss = torch.compile(self._plain_loss, dynamic=True, disable=not on_gpu)
        if on_gpu:
            for layer in self.teacher.half().layers:
                layer.compile(dynamic=True)

    def forward(
        self,
        ids: Tensor,
        mask: Tensor,
        seen_ids: Tensor,
        seen_mask: Tensor,
        whole: Tensor,
        reading_weight: Tensor,
    ) -> Tensor:
        with torch.autocast("cuda", enabled=False):
            vectors, logits = _read(self.teacher.eval(), ids, mask)
        soft = logits / TEMPERATURE
        targets = soft.softmax(1) if self.task == "multi-class" else soft.sigmoid()
        vectors = functional.pad(vectors, (0, 0, 0, seen_ids.shape[1] - ids.shape[1]))
        aligned = seen_mask & (mask.sum(1) == seen_mask.sum(1))[:, None]
        shares = reading_weight * aligned / aligned.sum().clamp(min=1)
        return self._loss(seen_ids, seen_mask, targets, whole, vectors, shares)

    def _plain_loss(
        self,
        ids: Tensor,
        mask: Tensor,
        targets: Tensor,
        whole: Tensor,
        wanted: Tensor,
        shares: Tensor,
    ) -> Tensor:
        vectors, logits = _read(self.student, ids, mask)
        answer = losses(self.task, logits / TEMPERATURE, targets) * whole * TEMPERATURE**2
        likeness = functional.cosine_similarity(self.bridge(vectors), wanted, dim=-1)
        return answer.mean() + ((1 - likeness) * shares).sum()


def _read(network: Network, ids: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
    """Token vectors from two thirds of the way up, where they still describe words, and logits."""
    layout, depth = Padded(mask), round(len(network.layers) * 2 / 3)
    x = vectors = network.embeddings(ids, layout)
    for number, layer in enumerate(network.layers, 1):
        x = layer(x, layout)
        if number == depth:
            vectors = x
    return vectors, network.classify(x, layout).float()
