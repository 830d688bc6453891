"""Teaching a small BERT-CNN to answer as a large model does."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils import parametrize
from tqdm import tqdm

from modstream.layouts import Padded
from modstream.network import Network
from modstream.normalize import HAN
from modstream.scoring import Floats, Task
from modstream_trainer.batching import LengthBuckets
from modstream_trainer.fitting import Examples, losses
from modstream_trainer.model import Model, tensors
from modstream_trainer.training import Schedule, train
from modstream_trainer.vocabulary import sound

TEMPERATURE = 2.0
DEFAULT_SCHEDULE = Schedule(epochs=4, batch_size=128, learning_rate=1e-3)

_TEXTS_PER_CALL = 50_000

Disguise = Callable[[str, random.Random], str]


@dataclass(frozen=True)
class StudentSize:
    layers: int = 3
    width: int = 192
    feed_forward: int = 512
    filters: int = 64


def lessons(texts: Sequence[str], answer: Callable[[list[str]], Floats], window: int) -> Examples:
    """`texts`, cut to fit one window each, with the teacher's probabilities for them."""
    room = window - 2
    pieces = [text[at : at + room] for text in texts for at in range(0, len(text), room)]
    starts = tqdm(range(0, len(pieces), _TEXTS_PER_CALL), "teacher")
    return Examples(
        pieces, np.concatenate([answer(pieces[at : at + _TEXTS_PER_CALL]) for at in starts])
    )


def distill(
    teacher: Model,
    examples: Examples,
    size: StudentSize,
    schedule: Schedule = DEFAULT_SCHEDULE,
    disguise: Disguise = lambda text, _: text,
) -> Model:
    """A new student that gives the teacher's answers, also for texts seen through `disguise`."""
    torch.manual_seed(schedule.seed)
    student = _new_student(teacher, size)
    words = student.network.embeddings.words
    parametrize.register_parametrization(words, "weight", _SharedSounds(student))
    train(_Objective(student), _Batches(student, examples, disguise, schedule), schedule)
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
    for module in network.modules():
        if isinstance(module, nn.Dropout):
            module.p = 0.0  # a student this small underfits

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
        self, model: Model, examples: Examples, disguise: Disguise, schedule: Schedule
    ) -> None:
        self._spec, self._encoder, self._texts = model.spec, model.encoder, examples.texts
        self._targets = _softened(model.spec.task, torch.from_numpy(examples.targets))
        self._disguise, self._seed = disguise, schedule.seed
        lengths = np.array([len(text) for text in examples.texts])
        self._buckets = LengthBuckets(lengths, schedule.batch_size, schedule.seed)
        self.per_epoch = self._buckets.per_epoch

    def __getitem__(self, index: int) -> tuple[Tensor, ...]:
        rows, chance = self._buckets[index], random.Random(hash((self._seed, index)))
        texts = [self._disguise(self._texts[row], chance) for row in rows]
        windows = self._spec.windows(self._encoder, texts)
        # A disguise that pushes a text past one window might cut off the part that matters.
        whole = torch.from_numpy(windows.counts == 1)
        return *tensors(windows.tokens.take(windows.firsts)), self._targets[rows], whole


def _softened(task: Task, probabilities: Tensor) -> Tensor:
    """Spread out, so that the student also learns how sure the teacher is of the clear cases."""
    if task == "multi-class":
        return (probabilities.log() / TEMPERATURE).softmax(1)
    return (probabilities.logit(eps=1e-6) / TEMPERATURE).sigmoid()


class _Objective(nn.Module):
    def __init__(self, student: Model) -> None:
        super().__init__()
        self.network, self.task = student.network, student.spec.task

    def forward(self, ids: Tensor, mask: Tensor, targets: Tensor, counted: Tensor) -> Tensor:
        logits = self.network(ids, Padded(mask)).float()
        return (losses(self.task, logits / TEMPERATURE, targets) * counted).mean()
