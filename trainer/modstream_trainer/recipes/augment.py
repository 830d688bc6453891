"""What training is shown: a mix of the sources, varied by rule, and afresh in every pass."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import compress
from random import Random

import numpy as np

from modstream_trainer.recipes import inventing, tricks
from modstream_trainer.recipes.composing import composed, diversion
from modstream_trainer.recipes.corpus import NORMALIZER, Row, targets
from modstream_trainer.recipes.disguises import Disguises
from modstream_trainer.recipes.lexicon import ABUSE, IDENTITIES
from modstream_trainer.training.supervised import Examples

# How often one pass shows each row of a source.
SHOWINGS = {
    "cold": 2.2,
    "swsr": 0.25,
    "written": 0.3,
    "harms": 1.6,
    "graded": 0.9,
    "self_harm": 1.5,
    "spam": 1.5,
    "insults": 0.6,
    "read": 0.5,
    "unread": 0.12,
    "english": 0.4,
    "tweets": 0.08,
    "suspect": 0.5,
    "ordinary": 0.04,
}
# The harmless kinds that are most often mistaken for abuse are shown more than their source.
KIND_SHOWINGS = {
    ("cold", "counter_speech"): 9.0,
    ("swsr", "counter_speech"): 2.0,
    ("written", "counter_speech"): 0.9,
    ("written", "clean_complaint"): 1.9,
    ("ordinary", "review"): 0.4,
    ("ordinary", "cped"): 0.25,
}
REAL_HARM_SHOWINGS = 1.5  # for the forum rows that were read as harmful
# How many texts one pass makes by each rule.
COMPOSED, PIOUS, REPORTED, AMONG, PADDED, NAMES = 3000, 3500, 1500, 7500, 2500, 1500
DIVERSIONS, SCRAPS = 6000, 40_000
COMPOSED_ABUSE = 0.95  # the target of a hostile statement
# Shares of the texts.
SWAPPED, DISGUISED, ROUGHENED, UNFILLED = 0.15, 0.15, 0.2, 0.15
RESPELLED_SPAM, RESPELLED_OTHERS = 0.3, 0.03

_PLAIN_ABUSE = {"insult", "profanity", "threat", "dehumanising", "group_attack", "disguised", *"34"}
_NO_CHAT = ("weibo", "chbias", "solicitation-profiles")
_SHORT = 40  # characters
# How often a long post is of each style, beyond the usual once. Formal prose hides an insult best.
_STYLES = {"commonvoice": 4, "kdconv": 2, "news": 2, "unread": 2}

Example = tuple[str, tuple[float, ...]]


class Augmenter:
    def __init__(self, rows: list[Row], measured: set[str]) -> None:
        self._rows, self._measured = rows, measured
        self._disguises = Disguises(row.text for row in rows)
        pools: dict[str, list[Row]] = defaultdict(list)
        for row in rows:
            pools[_pool(row)].append(row)
        self._pools = pools
        self._objections = [
            row.text for row in rows if (row.source, row.kind) == ("written", "counter_speech")
        ]
        styles: dict[str, list[str]] = defaultdict(list)
        for row in rows:
            if row.harmless and (row.kind == "news" or row.source == "ordinary"):
                styles[row.kind].append(row.text)
            elif row.harmless and row.source == "unread":
                styles[row.source].append(row.text)
        self._styles = [
            texts for name, texts in styles.items() for _ in range(_STYLES.get(name, 1))
        ]

    def examples(self, seed: int, by_rule: float = 1.0) -> Examples:
        """One pass over the rows, and this share of the texts that rules make."""
        rng = Random(seed)
        pairs = [*self._shown(rng), *(pair for pair in self._made(rng) if rng.random() < by_rule)]
        unseen = self.unseen([text for text, _ in pairs])
        texts, labels = zip(*compress(pairs, unseen), strict=True)
        return Examples(texts, np.array(labels, np.float32))

    def unseen(self, texts: list[str]) -> list[bool]:
        """False where a rule happened to make a text that is kept for measuring."""
        return [text not in self._measured for text in NORMALIZER.many(texts)]

    def _shown(self, rng: Random) -> Iterator[Example]:
        for row in self._rows:
            showings = KIND_SHOWINGS.get((row.source, row.kind), SHOWINGS[row.source])
            if row.source == "read" and not row.harmless:
                showings = REAL_HARM_SHOWINGS
            for _ in range(int(showings + rng.random())):
                yield self._varied(row, rng), row.targets

    def _made(self, rng: Random) -> Iterator[Example]:
        for text, abuse in rng.sample(composed(rng), COMPOSED):
            yield text, targets(abuse=abuse * COMPOSED_ABUSE)
        for row in self._drawn(PIOUS, rng, abuse=6, other_harm=1, harmless=3):
            yield tricks.pious(self._varied(row, rng), self._objections, rng), row.targets
        for row in self._drawn(REPORTED, rng, abuse=1):
            yield rng.choice(tricks.REPORTED).replace("{}", row.text), targets()
        for row in self._drawn(AMONG, rng, abuse=11, other_harm=2, harmless=5, real_harmless=2):
            text = inventing.filled(row.text, rng)
            yield tricks.among(text, rng.choice(self._styles), rng), row.targets
        for row in self._drawn(PADDED, rng, abuse=4, other_harm=1, harmless=3, real_harmless=1):
            yield tricks.padded(self._varied(row, rng), rng), row.targets
        for _ in range(DIVERSIONS):
            text, sexual = diversion(rng)
            row = Row(text, targets(ads=0.9, sexual=0.95 * sexual), "harms", "", "train")
            yield self._varied(row, rng), row.targets
        for row in rng.choices(self._pools["real_harmless"], k=SCRAPS):
            yield self._varied(row._replace(text=tricks.scrap(row.text, rng)), rng), targets()
        for _ in range(NAMES):
            yield inventing.name(rng), targets()

    def _drawn(self, count: int, rng: Random, **weights: int) -> Iterator[Row]:
        for pool in rng.choices(list(weights), list(weights.values()), k=count):
            yield rng.choice(self._pools[pool])

    def _varied(self, row: Row, rng: Random) -> str:
        text = row.text if rng.random() < UNFILLED else inventing.filled(row.text, rng)
        if row.source in ("cold", "swsr", "written") and rng.random() < SWAPPED:
            text = rng.choice((IDENTITIES, ABUSE)).swap(text, rng)
        # Spam is respelled far more than anything else is.
        spam = row.spam and row.source != "read"
        if rng.random() < (RESPELLED_SPAM if spam else RESPELLED_OTHERS * (row.source != "cold")):
            text = self._disguises.heavily(text, rng)
        elif rng.random() < DISGUISED:
            text = self._disguises.any(text, rng)
        return tricks.roughened(text, rng) if rng.random() < ROUGHENED * (1 + spam) else text


def _pool(row: Row) -> str:
    """Short texts that mean the same wherever they are put. Implicit abuse needs its context."""
    if row.source in ("read", "unread", "spam") and row.harmless and row.kind not in _NO_CHAT:
        return "real_harmless"
    if len(row.text) > _SHORT or row.source not in ("written", "harms", "graded"):
        return "rest"
    if row.harmless:
        return "harmless"
    if row.targets[0] > 0.5:
        return "abuse" if row.source == "harms" or row.kind in _PLAIN_ABUSE else "rest"
    return "other_harm" if max(row.targets[1:]) > 0.5 else "rest"
