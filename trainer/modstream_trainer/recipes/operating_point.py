"""Calibration, thresholds and the length penalty, all fitted on dev text."""

from dataclasses import replace
from random import Random

import numpy as np

from modstream_trainer.evaluation.calibration import calibrate
from modstream_trainer.evaluation.traffic import Traffic
from modstream_trainer.models.model import Model
from modstream_trainer.recipes.corpus import Row
from modstream_trainer.training.supervised import Examples

# The traffic that thresholds are fitted for: each source's share, among harmless texts.
HARMLESS_MIX = {"ordinary": 0.6, "suspect": 0.05, "written": 0.1, "cold": 0.2, "swsr": 0.05}
SENSITIVE_SHARE = 0.15
LONG_POST = 5000
SAMPLING_ERROR = 0.005  # two of the 400 long posts
PENALTIES = np.arange(0, 1.01, 0.125)
POLITE = ("commonvoice", "crosswoz", "kdconv", "moztw_cc0", "review")  # unlike chat and drama


def set_thresholds(model: Model, dev: list[Row]) -> None:
    rows = [row for row in dev if row.settled and row.source in HARMLESS_MIX]
    texts = [row.text for row in rows]
    sensitive = np.array([row.target > 0.5 for row in rows])
    weights = np.ones(len(rows), np.float32)
    for source, share in HARMLESS_MIX.items():
        harmless = np.array([row.source == source for row in rows]) & ~sensitive
        weights[harmless] = share * (1 - SENSITIVE_SHARE) / harmless.sum()
    weights[sensitive] = SENSITIVE_SHARE / sensitive.sum()

    calibrate(model, Examples(texts, sensitive[:, None].astype(np.float32), weights))
    traffic = Traffic(model.probabilities(texts)[:, 0], sensitive, weights)
    review_at, block_at = traffic.thresholds()
    model.spec = replace(model.spec, review_at=review_at, block_at=block_at)


def harmless_posts(sentences: list[str], length: int, count: int, rng: Random) -> list[str]:
    return ["".join(rng.choices(sentences, k=length // 4))[:length] for _ in range(count)]


def set_length_penalty(model: Model, dev: list[Row]) -> None:
    """The least at which long harmless posts are flagged no more often than one-window ones."""
    sentences = [row.text for row in dev if row.kind in POLITE]
    short = model.probabilities(harmless_posts(sentences, 150, 4000, Random(0)))
    allowed = (short >= model.spec.review_at).mean() + SAMPLING_ERROR
    windows = model.windows(harmless_posts(sentences, LONG_POST, 400, Random(0)))
    logits = model.window_logits(windows.tokens)
    for penalty in PENALTIES:
        spec = replace(model.spec, length_penalty=penalty)
        if (
            spec.probabilities(spec.text_logits(logits, windows)) >= spec.review_at
        ).mean() <= allowed:
            break
    model.spec = replace(model.spec, length_penalty=float(penalty))
