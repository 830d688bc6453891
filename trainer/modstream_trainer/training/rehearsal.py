"""Teaching a model its corrections without letting it forget the rest.

Corrections are mostly the model's mistakes. Alone, fifty false alarms teach it to pass everything
on their subject. So it also rehearses other texts, with its present scores as the targets.
"""

import random
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from modstream_trainer.data.samples import sample_texts
from modstream_trainer.models.model import Model
from modstream_trainer.training.supervised import Examples

EPOCHS = 4
_REHEARSED_PER_CORRECTION = 12
_MOST_SPLICES = 2_000
_MOST_REPEATS = 10
_UNSEEN_ONE_IN = 6
_PIECE_CHARACTERS = (3, 14)


class Rehearsal:
    """Adds `traffic` and the samples to `corrections`; if those are too few, also splices.

    `unseen` has the texts that were kept back, and the model's present answers to them.
    """

    def __init__(
        self,
        model: Model,
        corrections: Examples,
        traffic: Sequence[str],
        held_out: Sequence[str],
        seed: int,
    ) -> None:
        count, normalizer, rng = len(corrections.texts), model.spec.normalizer, random.Random(seed)
        shortfall = min(_REHEARSED_PER_CORRECTION * count, _MOST_SPLICES) - len(traffic)
        samples = sample_texts()
        splices = [_splice(corrections.texts, samples, rng) for _ in range(shortfall)]
        labelled = set(normalizer.many([*corrections.texts, *held_out]))

        def unlabelled(texts: Sequence[str]) -> list[str]:
            pairs = zip(texts, normalizer.many(texts), strict=True)
            return [text for text, key in pairs if key not in labelled]

        whole = unlabelled([*traffic, *samples])
        unseen = whole[_UNSEEN_ONE_IN - 1 :: _UNSEEN_ONE_IN]
        del whole[_UNSEEN_ONE_IN - 1 :: _UNSEEN_ONE_IN]
        texts = whole + unlabelled(splices)
        self.unseen = unseen, model.probabilities(unseen)

        # Only the harmless samples are known not to belong to a new category.
        harmless = set(sample_texts(only_harmless=True))
        targets = np.full((len(texts), corrections.targets.shape[1]), np.nan, np.float32)
        targets[[text in harmless for text in texts]] = 0
        targets[:, : len(model.spec.labels)] = model.probabilities(texts)
        # Many more rehearsed texts than corrections would drown them.
        rows = np.tile(np.arange(count), np.clip(len(texts) // (3 * count), 1, _MOST_REPEATS))
        weights = np.ones(count, np.float32) if corrections.weights is None else corrections.weights
        self.examples = Examples(
            [*(corrections.texts[row] for row in rows), *texts],
            np.concatenate([corrections.targets[rows], targets]),
            np.concatenate([weights[rows], np.ones(len(texts), np.float32)]),
        )


def with_present_answers(model: Model, examples: Examples) -> Examples:
    """Where a row does not say, the model's present answer becomes its target.

    `examples` may have more labels than the model, after the model's own. Those stay unknown.
    """
    targets = examples.targets.copy()
    own = targets[:, : len(model.spec.labels)]
    rows = np.flatnonzero(np.isnan(own).any(axis=1)).tolist()
    answers = model.probabilities([examples.texts[row] for row in rows])
    own[rows] = np.where(np.isnan(own[rows]), answers, own[rows])
    return replace(examples, targets=targets)


def _splice(corrections: Sequence[str], samples: Sequence[str], rng: random.Random) -> str:
    """A text on the corrections' subjects that is none of them."""
    pieces = [rng.choice(samples)] if rng.random() < 0.5 else []
    for text in rng.choices(corrections, k=rng.randint(1, 4)):
        size = min(rng.randint(*_PIECE_CHARACTERS), (len(text) + 1) // 2)
        start = rng.randint(0, len(text) - size)
        pieces.append(text[start : start + size])
    rng.shuffle(pieces)
    return "".join(pieces)
