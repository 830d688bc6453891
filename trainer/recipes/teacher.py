"""The 12-layer BERT-CNN that the bundled model learns from."""

import torch
from augment import Augmenter, Levers
from corpus import Row

from modstream_trainer.fitting import fit
from modstream_trainer.model import Model
from modstream_trainer.pretrained import load_encoder
from modstream_trainer.training import Schedule
from modstream_trainer.vocabulary import fit_vocabulary

ENCODER = "google-bert/bert-base-chinese"
SCHEDULE = Schedule(epochs=1, batch_size=128, learning_rate=6e-5)


def train_teacher(encoder: str, rows: list[Row], levers: Levers, passes: int) -> Model:
    examples = Augmenter(rows).examples(levers, passes)
    torch.manual_seed(0)
    model = load_encoder(encoder)
    fit_vocabulary(model, list(examples.texts))
    fit(model, examples, None, SCHEDULE)
    return model
