"""More examples by rule: labelled ones for fine-tuning, unlabelled ones for distilling."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from random import Random

import numpy as np
import rjieba
from composing import composed
from corpus import Row
from disguises import Disguises
from lexicon import ABUSE, IDENTITIES

from modstream_trainer.fitting import Examples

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
        chance = Random(seed)
        pairs = [pair for _ in range(passes) for pair in self._one_pass(levers, chance)]
        texts, targets = zip(*pairs, strict=True)
        return Examples(texts, np.array(targets, np.float32)[:, None])

    def _one_pass(self, levers: Levers, chance: Random) -> Iterator[tuple[str, float]]:
        """Every labelled text once, with ordinary and composed ones."""
        examples = [pair for _ in range(levers.composed) for pair in composed(chance)]
        # Implicit abuse needs its context, and means nothing among unrelated sentences.
        own = examples + [(r.text, r.target) for r in self._written if r.kind != "implicit"]
        for text, target in chance.sample(own, round(levers.in_context * len(own))):
            examples.append((self._in_context(text, chance), target))
        for row in self._labelled:
            objects = row.kind == "counter_speech" and row.source != "written"
            for _ in range(levers.counter_speech if objects else 1):
                swapped = chance.random() < levers.swaps
                terms = chance.choice((IDENTITIES, ABUSE))
                examples.append((terms.swap(row.text, chance) if swapped else row.text, row.target))
        for text in chance.sample(self._ordinary, levers.ordinary):
            joined = chance.random() < 0.3
            examples.append((self._in_context(text, chance) if joined else text, 0.0))
        for text, target in examples:
            yield self._perhaps_disguised(text, chance, levers.disguised), target

    def student_texts(self, rounds: int, chance: Random) -> list[str]:
        """Starting points for `views`: the labelled texts, and new ones put together from them."""
        labelled = [row.text for row in self._labelled]
        written = [row.text for row in self._written]
        splicer, texts = _Splicer(labelled), []
        for _ in range(rounds):
            short = [text for _ in range(3) for text, _ in composed(chance)]
            short += chance.sample(self._ordinary, len(self._ordinary) // 4)
            texts += labelled + short
            texts += (splicer.spliced(text, chance) for text in labelled)
            texts += (_crossed(text, chance.choice(labelled), chance) for text in labelled[::2])
            set_in_context = chance.sample(written + short, len(written))
            texts += (self._in_context(text, chance) for text in set_in_context)
        return texts

    def views(self, text: str, chance: Random) -> tuple[str, str]:
        """The teacher judges a variation of `text`, and the student may see that disguised."""
        longest = 1.15 * len(text) + 4  # one text that grows a lot would pad its whole batch
        if chance.random() < 0.6 and len(varied := self._varied(text, chance)) <= longest:
            text = varied
        disguised = self._perhaps_disguised(text, chance, 0.35)
        return text, disguised if len(_TOKEN.findall(disguised)) <= longest + 2 else text

    def _varied(self, text: str, chance: Random) -> str:
        if chance.random() < 0.4:
            text = ABUSE.swap(IDENTITIES.swap(text, chance), chance)
        if chance.random() < 0.15:
            text = _PEOPLE.sub(lambda _: IDENTITIES.pick(chance), text, count=1)
        if chance.random() < 0.75:
            text = self._reworded(text, chance)
        if chance.random() < 0.3:
            text = text.rstrip("。.！!？?") + chance.choice(("", "。", "。", "！", "？"))
        return text

    def _perhaps_disguised(self, text: str, chance: Random, share: float) -> str:
        return self._disguises.any(text, chance) if chance.random() < share else text

    def _in_context(self, text: str, chance: Random) -> str:
        """`text` among harmless sentences, cut at both ends as a window of a long post is."""
        room = max(0, chance.choice((chance.randint(30, LONGEST), LONGEST)) - len(text))
        before = chance.randint(0, room)
        lead = self._filler(before, chance)
        tail = chance.choice(("。", "，", " ", "")) + self._filler(room - before, chance)
        skip = chance.choice((0, len(lead) - before))
        return lead[skip:][:before] + text + tail[: room - before]

    def _filler(self, length: int, chance: Random) -> str:
        text = ""
        while len(text) < length:
            pool = self._harmless if self._harmless and chance.random() < 0.2 else self._ordinary
            text += chance.choice(pool) + chance.choice(("", "", "，", "。"))
        return text

    def _reworded(self, text: str, chance: Random) -> str:
        """Some words replaced by others of their part of speech, to show which words matter."""
        words = rjieba.tag(text)
        share = max(chance.uniform(0.05, 0.25), 1 / len(words))
        return "".join(
            chance.choice(self._words.get(part, [word])) if chance.random() < share else word
            for word, part in words
        )


class _Splicer:
    """Joins the start of one text to the end of another where they share a word, so it reads on."""

    def __init__(self, texts: list[str]) -> None:
        self._texts_with: dict[str, list[str]] = defaultdict(list)
        for text in texts:
            for at in range(len(text) - 1):
                self._texts_with[text[at : at + 2]].append(text)

    def spliced(self, text: str, chance: Random) -> str:
        at = chance.randrange(len(text))
        joint = text[at : at + 2]
        other = chance.choice(self._texts_with.get(joint, [text]))
        return (text[:at] + other[other.index(joint) :])[:LONGEST]


def _crossed(first: str, second: str, chance: Random) -> str:
    """Some clauses of one text, perhaps followed by some of another."""
    return _clauses(first, chance) + (_clauses(second, chance) if chance.random() < 0.5 else "")


def _clauses(text: str, chance: Random) -> str:
    clauses = _CLAUSE.findall(text) or [text]
    start = chance.randrange(len(clauses))
    return "".join(clauses[start : start + chance.randint(1, 3)])
