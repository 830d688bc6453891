"""Teaching a model its corrections without letting it forget the rest.

Corrections are mostly the model's mistakes. Alone, fifty false alarms teach it to pass everything
on their subject. So it also rehearses other texts, with its present scores as the targets.
"""

import random
from collections.abc import Sequence

import numpy as np

from modstream_trainer.data.samples import sample_texts
from modstream_trainer.models.model import Model
from modstream_trainer.training.supervised import Examples

EPOCHS = 4
_REHEARSED_PER_CORRECTION = 12
_MOST_SPLICES = 2_000
_MOST_REPEATS = 3
_PIECE_CHARACTERS = (3, 14)


def with_rehearsal(
    model: Model, corrections: Examples, traffic: Sequence[str], held_out: Sequence[str], seed: int
) -> Examples:
    """Rehearses `traffic` and the samples; if those are too few, also splices of corrections."""
    count, normalize = len(corrections.texts), model.spec.normalizer
    shortfall = min(_REHEARSED_PER_CORRECTION * count, _MOST_SPLICES) - len(traffic)
    samples, rng = sample_texts(), random.Random(seed)
    splices = [_splice(corrections.texts, samples, rng) for _ in range(shortfall)]
    labelled = set(map(normalize, (*corrections.texts, *held_out)))
    texts = [text for text in (*traffic, *samples, *splices) if normalize(text) not in labelled]

    # Many more rehearsed texts than corrections would drown them.
    rows = np.tile(np.arange(count), np.clip(len(texts) // (3 * count), 1, _MOST_REPEATS))
    weights = np.ones(count, np.float32) if corrections.weights is None else corrections.weights
    return Examples(
        [*(corrections.texts[row] for row in rows), *texts],
        np.concatenate([corrections.targets[rows], model.probabilities(texts)]),
        np.concatenate([weights[rows], np.ones(len(texts), np.float32)]),
    )


def _splice(corrections: Sequence[str], samples: Sequence[str], rng: random.Random) -> str:
    """A text on the corrections' subjects that is none of them."""
    pieces = [rng.choice(samples)] if rng.random() < 0.5 else []
    for text in rng.choices(corrections, k=rng.randint(1, 4)):
        size = min(rng.randint(*_PIECE_CHARACTERS), (len(text) + 1) // 2)
        start = rng.randint(0, len(text) - size)
        pieces.append(text[start : start + size])
    rng.shuffle(pieces)
    return "".join(pieces)
