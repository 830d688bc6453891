"""The 12-layer BERT-CNN that the bundled model learns from."""

import torch

from modstream_trainer.models.model import Model
from modstream_trainer.models.pretrained import load_encoder
from modstream_trainer.models.vocabulary import fit_vocabulary
from modstream_trainer.recipes.augment import Augmenter, Levers
from modstream_trainer.recipes.corpus import Row
from modstream_trainer.training.loop import Schedule
from modstream_trainer.training.supervised import fit

ENCODER = "google-bert/bert-base-chinese"
SCHEDULE = Schedule(epochs=1, batch_size=128, learning_rate=6e-5)


def train_teacher(encoder: str, rows: list[Row], levers: Levers, passes: int) -> Model:
    examples = Augmenter(rows).examples(levers, passes)
    torch.manual_seed(0)
    model = load_encoder(encoder)
    fit_vocabulary(model, list(examples.texts))
    fit(model, examples, None, SCHEDULE)
    return model
