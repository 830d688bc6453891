"""Teaching a small BERT-CNN to answer, and to read, as a large model does."""

from collections.abc import Sequence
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
from modstream_trainer.training.exits import add_exits, exit_loss
from modstream_trainer.training.loop import Schedule, train
from modstream_trainer.training.supervised import losses

TEMPERATURE = 2.0
EXIT_WEIGHT = 0.5
DEFAULT_SCHEDULE = Schedule(epochs=4, batch_size=128, learning_rate=1e-3)

# Matching the teacher's token vectors stands in for pre-training. It fades out by this share of
# the run, which leaves the student's whole capacity to the answers.
READING_WEIGHT, READING_ENDS = 4.0, 0.85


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
    *,
    early_exit: bool = False,
) -> Model:
    """A new student, trained on what the teacher makes of `texts`, which need no labels.

    Its exits are shut until `place_exits`.
    """
    torch.manual_seed(schedule.seed)
    student = _new_student(teacher, size)
    if early_exit:
        add_exits(student)
    words = student.network.embeddings.words
    parametrize.register_parametrization(words, "weight", _SharedSounds(student))
    train(_Objective(teacher, student), _Batches(teacher, texts, schedule), schedule)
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
        exits=(),
    )
    network = Network(shape, len(teacher.spec.labels))
    drop_dropout(network)

    # Start from the teacher's embeddings, along their main directions.
    source, target = teacher.network.embeddings, network.embeddings
    centre = source.words.weight.detach().mean(0)
    words = (source.words.weight.detach() - centre).cpu()
    axes = torch.linalg.svd(words, full_matrices=False).Vh[: size.width].T
    target.words.weight.data.normal_(std=0.02)[:, : axes.shape[1]] = words @ axes
    if target.positions is not None:
        target.positions.weight.data.normal_(std=0.02)
    spec = replace(teacher.spec, architecture=shape, unsure=None, exit_below=())
    return Model(spec, teacher.encoder, network)


def drop_dropout(network: Network) -> None:
    """For a small network with much data, which underfits as it is."""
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
    def __init__(self, model: Model, texts: Sequence[str], schedule: Schedule) -> None:
        self._windows, self._epochs = model.windows(texts).tokens, schedule.epochs
        self._buckets = LengthBuckets(self._windows.lengths, schedule.batch_size, schedule.seed)
        self.per_epoch = self._buckets.per_epoch

    def __getitem__(self, index: int) -> tuple[Tensor, ...]:
        progress = index / (self.per_epoch * self._epochs)
        return (
            *tensors(self._windows.take(self._buckets[index])),
            torch.tensor(READING_WEIGHT * max(0, 1 - progress / READING_ENDS)),
        )


class _Objective(nn.Module):
    """Matches the teacher's answer and its token vectors."""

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

    def forward(self, ids: Tensor, mask: Tensor, reading_weight: Tensor) -> Tensor:
        with torch.autocast("cuda", enabled=False):
            vectors, [*_, logits] = _read(self.teacher.eval(), ids, mask)
        soft = logits / TEMPERATURE
        targets = soft.softmax(1) if self.task == "multi-class" else soft.sigmoid()
        return self._loss(ids, mask, targets, vectors, reading_weight * mask / mask.sum())

    def _plain_loss(
        self, ids: Tensor, mask: Tensor, targets: Tensor, wanted: Tensor, shares: Tensor
    ) -> Tensor:
        vectors, [*early, logits] = _read(self.student, ids, mask)
        answer = losses(self.task, logits / TEMPERATURE, targets).mean() * TEMPERATURE**2
        likeness = functional.cosine_similarity(self.bridge(vectors), wanted, dim=-1)
        return answer + ((1 - likeness) * shares).sum() + EXIT_WEIGHT * exit_loss(early, logits)


def _read(network: Network, ids: Tensor, mask: Tensor) -> tuple[Tensor, list[Tensor]]:
    """Token vectors from two thirds of the way up, where they still describe words, and logits."""
    layout = Padded(mask)
    states = network.states(ids, layout)
    logits = network.by_depth(states, layout)
    return states[round(len(network.layers) * 2 / 3)], [each.float() for each in logits]
