"""Examples that hold a widened model to what the starting one knew about abuse.

The starting model learned argument, counter-speech and complaints from a far larger teacher. New
texts of those kinds, with its answers as their targets, pass that on.
"""

from math import nan
from random import Random

import numpy as np

from modstream_trainer.recipes import tricks
from modstream_trainer.recipes.augment import Augmenter
from modstream_trainer.recipes.corpus import Row, targets
from modstream_trainer.recipes.lexicon import ABUSE, IDENTITIES
from modstream_trainer.training.supervised import Examples

USUAL_SHARE = 0.5  # of one pass over everything
ARGUMENTS, COMPLAINTS, COUNTER_SPEECH = 22_000, 8_000, 6_000
SMOOTHING = 0.02  # scores at the very ends cannot tell a block from a review
_LONGEST = 140  # characters; the starting model is unreliable at the end of a full window


def anchored_examples(rows: list[Row], seed: int) -> Examples:
    rng = Random(seed)
    usual = Augmenter(rows).examples(1, seed)
    kept = rng.sample(range(len(usual.texts)), round(USUAL_SHARE * len(usual.texts)))
    pairs = [(usual.texts[row], tuple(usual.targets[row])) for row in kept]

    arguments = [row.text for row in rows if row.source == "cold"]
    complaints = [row.text for row in rows if row.kind in ("clean_complaint", "review")]
    for texts, count in ((arguments, ARGUMENTS), (complaints, COMPLAINTS)):
        unjudged = targets(abuse=nan, sexual=nan if texts is arguments else 0)
        pairs += [(_recombined(texts, rng), unjudged) for _ in range(count)]
    objections = [row for row in rows if row.kind == "counter_speech" and row.source != "written"]
    for row in rng.choices(objections, k=COUNTER_SPEECH):
        pairs.append((IDENTITIES.swap(row.text, rng), row.targets))

    labels = np.array([labels for _, labels in pairs], np.float32)
    return Examples([text for text, _ in pairs], np.minimum(labels, 1 - SMOOTHING))


def _recombined(texts: list[str], rng: Random) -> str:
    """One text with other terms, and often with a clause lost or one gained from another."""
    clauses = tricks.clauses(ABUSE.swap(IDENTITIES.swap(rng.choice(texts), rng), rng))
    if len(clauses) > 1 and rng.random() < 0.5:
        del clauses[rng.randrange(len(clauses))]
    if rng.random() < 0.5:
        clauses.insert(rng.randint(0, len(clauses)), rng.choice(tricks.clauses(rng.choice(texts))))
    return "".join(clauses)[:_LONGEST]
