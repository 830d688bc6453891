"""A teacher that two cores can afford: BERT-base, fine-tuned briefly and on short texts only.

It knows the language better than the small model does. That shows on what no label covers: pieces
of written examples, and scraps of real comments. Its answers on those become targets.
"""

from collections.abc import Sequence
from dataclasses import replace
from random import Random

import numpy as np
import torch
from scipy.special import expit

from modstream_trainer.models.model import Model
from modstream_trainer.models.pretrained import load_encoder
from modstream_trainer.models.vocabulary import fit_vocabulary
from modstream_trainer.recipes import inventing, tricks
from modstream_trainer.recipes.augment import Augmenter
from modstream_trainer.recipes.corpus import CATEGORIES, NORMALIZER, Row
from modstream_trainer.training.loop import Schedule
from modstream_trainer.training.supervised import Examples

ENCODER = "google-bert/bert-base-chinese"
SCHEDULE = Schedule(epochs=1, batch_size=64, learning_rate=7e-5, head_learning_rate=5e-4)
LESSONS, QUESTIONS = 56_000, 75_000
LONGEST = 40  # characters
_FROZEN_LAYERS = 4
_RARE = -2.5  # the logit at which each category starts


def new_teacher(texts: Sequence[str]) -> Model:
    torch.manual_seed(0)
    model = load_encoder(ENCODER, len(CATEGORIES), filters=64)
    model.spec = replace(
        model.spec,
        task="multi-label",
        labels=CATEGORIES,
        sensitive=CATEGORIES,
        normalizer=NORMALIZER,
    )
    fit_vocabulary(model, list(texts))
    model.network.classifier.bias.data.fill_(_RARE)
    model.network.embeddings.requires_grad_(False)
    model.network.layers[:_FROZEN_LAYERS].requires_grad_(False)
    return model


def lessons(augmenter: Augmenter, seed: int) -> Examples:
    """What the teacher learns from."""
    examples = augmenter.examples(seed, by_rule=0.25)
    short = [row for row, text in enumerate(examples.texts) if len(text) <= LONGEST]
    rows = Random(seed).sample(short, min(LESSONS, len(short)))
    return Examples([examples.texts[row] for row in rows], examples.targets[rows])


def questions(rows: list[Row], rng: Random) -> list[str]:
    """Short texts without labels."""
    written = [row for row in rows if row.source in ("harms", "graded", "spam")]
    spam = [row.text for row in written if row.spam]
    posts = [row.text for row in rows if row.source in ("read", "unread", "swsr", "cold")]

    def piece(text: str) -> str:
        text, size = inventing.filled(text, rng), rng.randint(3, 14)
        start = rng.randint(0, max(0, len(text) - size))
        return text[start : start + size]

    def scrap() -> str:
        return tricks.scrap(inventing.filled(rng.choice(posts), rng), rng)

    shares = {
        scrap: 10,
        lambda: piece(rng.choice(spam)): 4,
        lambda: piece(rng.choice(written).text): 2,
        lambda: piece(rng.choice(spam)) + piece(rng.choice(spam)): 2,
        lambda: "".join(rng.sample([piece(rng.choice(spam)), piece(scrap())], 2)): 2,
        lambda: tricks.roughened(piece(rng.choice(spam)), rng): 1,
    }
    makers = rng.choices(list(shares), list(shares.values()), k=QUESTIONS)
    return list(dict.fromkeys(filter(None, (make()[:LONGEST] for make in makers))))


def answered(texts: Sequence[str], teacher: Model, student: Model) -> Examples:
    """The student has seen far more examples, so the mean of the two beats either."""
    return Examples(texts, expit(np.mean([teacher.logits(texts), student.logits(texts)], axis=0)))
