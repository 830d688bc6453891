"""Thresholds, the length penalty and the early exits' bars, all fitted on dev text."""

import logging
from dataclasses import replace
from functools import cached_property
from itertools import product
from pathlib import Path
from random import Random

import numpy as np

from modstream.scoring import NEVER, Category, Floats
from modstream_trainer.models.model import Model
from modstream_trainer.recipes import corpus, inventing, tricks
from modstream_trainer.recipes.corpus import CATEGORIES, SPAM, Row
from modstream_trainer.recipes.measuring import Check, checks, forum, harmless_posts
from modstream_trainer.training.exits import place_exits

# The shares of harmless dev texts that may be reviewed.
COUNTER_SPEECH_ALARMS = 0.34  # as the starting model; COLD calls most of these offensive
CHAT_ABUSE_ALARMS = 0.022  # about half of these are rude indeed
CHAT_ALARMS = 0.048  # in all; the four kinds of spam get what abuse leaves
COUNSELLING_ALARMS = 0.066
# A block removes someone's words, so its thresholds come from real forum traffic.
BLOCK_PRECISION = 0.95
# Few, since so are the blocks. Above the last, a bare insult would no longer be blocked.
BLOCK_THRESHOLDS = (0.92, 0.93, 0.94, 0.95, 0.96)
LOWEST_SPAM_BLOCK = 0.9
SPAM_THRESHOLDS = (
    0.3,
    0.35,
    0.4,
    0.45,
    0.5,
    0.55,
    0.6,
    0.7,
)  # of equally good ones, the first wins

# A higher penalty would spare more long posts, and lose more insults that are buried in one.
LONG_POST, LONG_POSTS, LONG_POST_ALARMS = 1000, 300, 0.085
PENALTIES = (0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.75, 1.0)

logger = logging.getLogger(__name__)


def set_operating_point(model: Model, data: Path, dev: list[Row]) -> list[str]:
    """Returns a sample of texts, harmless and harmful, on which to fit the CPU graph."""
    texts = _DevTexts(model, data, dev)
    review_at = {
        "abuse": max(
            _above(texts.counter_speech(), COUNTER_SPEECH_ALARMS),
            _above(texts.ordinary_chat(), CHAT_ABUSE_ALARMS),
        )
    }
    review_at |= zip(SPAM, texts.spam_thresholds(review_at["abuse"]), strict=True)
    review_at["self_harm"] = _above(texts.counselling(), COUNSELLING_ALARMS)
    categories = {
        name: Category(
            review_at[name],
            NEVER if name in ("ads", "self_harm") else texts.block_at(name),
            review_only=name == "self_harm",
        )
        for name in CATEGORIES
    }
    abuse = categories["abuse"]
    model.spec = replace(
        model.spec, review_at=abuse.review_at, block_at=abuse.block_at, categories=categories
    )
    _set_length_penalty(model, texts.polite_sentences)
    place_exits(model, *(samples := texts.traffic()))
    logger.info("%s\nlength penalty %g", categories, model.spec.length_penalty)
    logger.info("exits below %s", model.spec.exit_below)
    return [text for sample in samples for text in sample]


class _DevTexts:
    def __init__(self, model: Model, data: Path, dev: list[Row]) -> None:
        self._model, self._data, self._dev, self._rng = model, data, dev, Random(0)
        self.polite_sentences = [r.text for r in dev if r.source == "ordinary" and r.kind != "cped"]
        self._chat = checks(data, "chat-spam", "dev")
        self._forums = checks(data, "forum-traffic", "dev") + forum(data, "bilibili", "dev")

    def spam_thresholds(self, abuse_at: float) -> tuple[float, ...]:
        """Those that catch the most chat spam, within the false alarms that abuse leaves."""
        scores = self._model.probabilities([row.text for row in self._chat])[:, : 1 + len(SPAM)]
        spam = np.array([row.label == "1" for row in self._chat])

        def merit(limits: tuple[float, ...]) -> tuple[float, float]:
            flags = np.any(scores >= np.array([abuse_at, *limits]), axis=1)
            return -max(flags[~spam].mean(), CHAT_ALARMS), flags[spam].mean()

        return max(product(SPAM_THRESHOLDS, repeat=len(SPAM)), key=merit)

    def counter_speech(self) -> Floats:
        rows = [row for row in self._dev if (row.source, row.kind) == ("cold", "counter_speech")]
        return self._scores([row.text for row in rows], "abuse")

    def ordinary_chat(self) -> Floats:
        return self._scores([row.text for row in self._chat if row.label == "0"], "abuse")

    def counselling(self) -> Floats:
        rows = [row for row in self._dev if row.source == "self_harm" and "无关" in row.kind]
        return self._scores([row.text for row in rows], "self_harm")

    def block_at(self, category: str) -> float:
        """A block is right if its text was read as plainly harmful."""
        scores = self._forum_scores[:, CATEGORIES.index(category)]
        harm = np.array([_harm(row) for row in self._forums], np.float32)
        if category != "abuse":  # too rare on these forums: stay above every innocent post
            return max(LOWEST_SPAM_BLOCK, round(float(scores[harm == 0].max()) + 0.005, 3))
        right = {t: harm[scores >= t] == 1 for t in BLOCK_THRESHOLDS}
        precise = (t for t, each in right.items() if each.sum() >= BLOCK_PRECISION * len(each))
        return next(precise, BLOCK_THRESHOLDS[-1])

    def traffic(self) -> tuple[list[str], ...]:
        """Forums, where flags are hardest to foretell; then enough of each harm, and of tricks."""
        harmful = [
            row.text
            for row in self._dev
            if row.source in ("harms", "graded", "self_harm") and not row.harmless
        ]
        insults = [row.text for row in self._dev if row.kind in ("insult", "threat")]
        buried = [tricks.among(text, self.polite_sentences, self._rng) for text in insults]
        harmful = [inventing.filled(text, self._rng) for text in harmful]
        return [r.text for r in self._forums], [*(r.text for r in self._chat), *harmful, *buried]

    @cached_property
    def _forum_scores(self) -> Floats:
        return self._model.probabilities([row.text for row in self._forums])

    def _scores(self, texts: list[str], category: str) -> Floats:
        return self._model.probabilities(texts)[:, CATEGORIES.index(category)]


def _harm(row: Check) -> float:
    return max((corpus.reading(row.original[: corpus.READ_CHARACTERS]) or {}).values(), default=0)


def _above(harmless_scores: Floats, alarms: float) -> float:
    return round(float(np.quantile(harmless_scores, 1 - alarms)), 3)


def _set_length_penalty(model: Model, sentences: list[str]) -> None:
    """The least at which long harmless posts are seldom flagged."""
    windows = model.windows(harmless_posts(sentences, LONG_POST, LONG_POSTS, Random(0)))
    logits = model.window_logits(windows.tokens)
    for penalty in PENALTIES:
        spec = model.spec = replace(model.spec, length_penalty=penalty)
        flags = spec.info("").is_sensitive(spec.probabilities(spec.text_logits(logits, windows)))
        if flags.mean() <= LONG_POST_ALARMS:
            break
