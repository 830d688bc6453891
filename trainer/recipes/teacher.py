"""The 12-layer BERT-CNN that the bundled model learns from."""

from random import Random

import numpy as np
import torch
from augment import Augmenter, Levers
from corpus import Row

from modstream_trainer.fitting import Examples, fit
from modstream_trainer.model import Model
from modstream_trainer.pretrained import load_encoder
from modstream_trainer.training import Schedule
from modstream_trainer.vocabulary import fit_vocabulary

ENCODER = "google-bert/bert-base-chinese"
SCHEDULE = Schedule(epochs=1, batch_size=128, learning_rate=6e-5)


def train_teacher(encoder: str, rows: list[Row], levers: Levers, passes: int) -> Model:
    """Each pass over `rows` is augmented afresh, so the passes together make one epoch."""
    augmenter, chance = Augmenter(rows), Random(0)
    examples = [pair for _ in range(passes) for pair in augmenter.teacher_pass(levers, chance)]
    texts, targets = zip(*examples, strict=True)
    torch.manual_seed(0)
    model = load_encoder(encoder)
    fit_vocabulary(model, list(texts))
    fit(model, Examples(texts, np.array(targets, np.float32)[:, None]), None, SCHEDULE)
    return model
