"""More examples by rule: labelled ones for fine-tuning, unlabelled ones for distilling."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from random import Random

import numpy as np
import rjieba

from modstream_trainer.recipes.composing import composed
from modstream_trainer.recipes.corpus import Row
from modstream_trainer.recipes.disguises import Disguises
from modstream_trainer.recipes.lexicon import ABUSE, IDENTITIES
from modstream_trainer.training.supervised import Examples

LONGEST = 156  # characters that fit one window

_CLAUSE = re.compile(r"[^，。！？,!? ]+[，。！？,!? ]*")
_TOKEN = re.compile(r"[a-z]{1,3}|[^\s*._~/|#@+·\u200b-]")  # roughly, as the model will count
_PEOPLE = re.compile("你们|他们|她们|我们|[你他她]")


@dataclass(frozen=True)
class Levers:
    """How much of each rule supervised training gets."""

    ordinary: int = 30_000  # harmless texts per pass
    swaps: float = 0.3  # share of texts in which an identity or an insult is swapped
    composed: int = 2  # sentences made from each statement in the phrase tables
    counter_speech: int = 3  # times that each piece of real counter-speech is shown
    in_context: float = 0.25  # share of our own texts also set among ordinary sentences
    disguised: float = 0.2


class Augmenter:
    def __init__(self, rows: list[Row]) -> None:
        self._labelled = [row for row in rows if row.source != "ordinary"]
        self._ordinary = [row.text for row in rows if row.source == "ordinary"]
        self._written = [row for row in rows if row.source == "written"]
        self._harmless = [row.text for row in self._labelled if not row.target]
        self._disguises = Disguises(row.text for row in rows)
        tagged = Counter(word for row in rows for word in rjieba.tag(row.text))
        self._words: dict[str, list[str]] = defaultdict(list)
        for (word, part_of_speech), count in tagged.items():
            self._words[part_of_speech] += [word] * round(count**0.5)

    def examples(self, levers: Levers, passes: int, seed: int = 0) -> Examples:
        """Each pass is augmented afresh, so the passes together make one epoch."""
        rng = Random(seed)
        pairs = [pair for _ in range(passes) for pair in self._one_pass(levers, rng)]
        texts, targets = zip(*pairs, strict=True)
        return Examples(texts, np.array(targets, np.float32)[:, None])

    def _one_pass(self, levers: Levers, rng: Random) -> Iterator[tuple[str, float]]:
        """Every labelled text once, with ordinary and composed ones."""
        examples = [pair for _ in range(levers.composed) for pair in composed(rng)]
        # Implicit abuse needs its context, and means nothing among unrelated sentences.
        own = examples + [(r.text, r.target) for r in self._written if r.kind != "implicit"]
        for text, target in rng.sample(own, round(levers.in_context * len(own))):
            examples.append((self._in_context(text, rng), target))
        for row in self._labelled:
            objects = row.kind == "counter_speech" and row.source != "written"
            for _ in range(levers.counter_speech if objects else 1):
                swapped = rng.random() < levers.swaps
                terms = rng.choice((IDENTITIES, ABUSE))
                examples.append((terms.swap(row.text, rng) if swapped else row.text, row.target))
        for text in rng.sample(self._ordinary, levers.ordinary):
            joined = rng.random() < 0.3
            examples.append((self._in_context(text, rng) if joined else text, 0.0))
        for text, target in examples:
            yield self._perhaps_disguised(text, rng, levers.disguised), target

    def student_texts(self, rounds: int, rng: Random) -> list[str]:
        """Starting points for `views`: the labelled texts, and new ones put together from them."""
        labelled = [row.text for row in self._labelled]
        written = [row.text for row in self._written]
        splicer, texts = _Splicer(labelled), []
        for _ in range(rounds):
            short = [text for _ in range(3) for text, _ in composed(rng)]
            short += rng.sample(self._ordinary, len(self._ordinary) // 4)
            texts += labelled + short
            texts += (splicer.spliced(text, rng) for text in labelled)
            texts += (_crossed(text, rng.choice(labelled), rng) for text in labelled[::2])
            set_in_context = rng.sample(written + short, len(written))
            texts += (self._in_context(text, rng) for text in set_in_context)
        return texts

    def views(self, text: str, rng: Random) -> tuple[str, str]:
        """The teacher judges a variation of `text`, and the student may see that disguised."""
        longest = 1.15 * len(text) + 4  # one text that grows a lot would pad its whole batch
        if rng.random() < 0.6 and len(varied := self._varied(text, rng)) <= longest:
            text = varied
        disguised = self._perhaps_disguised(text, rng, 0.35)
        return text, disguised if len(_TOKEN.findall(disguised)) <= longest + 2 else text

    def _varied(self, text: str, rng: Random) -> str:
        if rng.random() < 0.4:
            text = ABUSE.swap(IDENTITIES.swap(text, rng), rng)
        if rng.random() < 0.15:
            text = _PEOPLE.sub(lambda _: IDENTITIES.pick(rng), text, count=1)
        if rng.random() < 0.75:
            text = self._reworded(text, rng)
        if rng.random() < 0.3:
            text = text.rstrip("。.！!？?") + rng.choice(("", "。", "。", "！", "？"))
        return text

    def _perhaps_disguised(self, text: str, rng: Random, share: float) -> str:
        return self._disguises.any(text, rng) if rng.random() < share else text

    def _in_context(self, text: str, rng: Random) -> str:
        """`text` among harmless sentences, cut at both ends as a window of a long post is."""
        room = max(0, rng.choice((rng.randint(30, LONGEST), LONGEST)) - len(text))
        before = rng.randint(0, room)
        lead = self._filler(before, rng)
        tail = rng.choice(("。", "，", " ", "")) + self._filler(room - before, rng)
        skip = rng.choice((0, len(lead) - before))
        return lead[skip:][:before] + text + tail[: room - before]

    def _filler(self, length: int, rng: Random) -> str:
        text = ""
        while len(text) < length:
            pool = self._harmless if self._harmless and rng.random() < 0.2 else self._ordinary
            text += rng.choice(pool) + rng.choice(("", "", "，", "。"))
        return text

    def _reworded(self, text: str, rng: Random) -> str:
        """Some words replaced by others of their part of speech, to show which words matter."""
        words = rjieba.tag(text)
        share = max(rng.uniform(0.05, 0.25), 1 / len(words))
        return "".join(
            rng.choice(self._words.get(part, [word])) if rng.random() < share else word
            for word, part in words
        )


class _Splicer:
    """Joins the start of one text to the end of another where they share a word, so it reads on."""

    def __init__(self, texts: list[str]) -> None:
        self._texts_with: dict[str, list[str]] = defaultdict(list)
        for text in texts:
            for at in range(len(text) - 1):
                self._texts_with[text[at : at + 2]].append(text)

    def spliced(self, text: str, rng: Random) -> str:
        at = rng.randrange(len(text))
        joint = text[at : at + 2]
        other = rng.choice(self._texts_with.get(joint, [text]))
        return (text[:at] + other[other.index(joint) :])[:LONGEST]


def _crossed(first: str, second: str, rng: Random) -> str:
    """Some clauses of one text, perhaps followed by some of another."""
    return _clauses(first, rng) + (_clauses(second, rng) if rng.random() < 0.5 else "")


def _clauses(text: str, rng: Random) -> str:
    clauses = _CLAUSE.findall(text) or [text]
    start = rng.randrange(len(clauses))
    return "".join(clauses[start : start + rng.randint(1, 3)])
