"""Two-stage bundles: a small model answers when it is sure, and a full one answers the rest."""

from collections.abc import Sequence
from dataclasses import replace
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.stats import binom

from modstream.errors import InputError
from modstream.model.bundle import FULL_STAGE, Bundle
from modstream.scoring import Floats, ModelInfo
from modstream_trainer.evaluation.calibration import calibrate
from modstream_trainer.evaluation.served_scores import has_cpu_graph, served_probabilities
from modstream_trainer.evaluation.traffic import Flags
from modstream_trainer.export.cpu_graph import add_cpu_graph
from modstream_trainer.export.staging import copy_bundle
from modstream_trainer.models.model import Model
from modstream_trainer.training.exits import place_exits
from modstream_trainer.training.supervised import Examples

CONFIDENCE = 0.95  # that the agreement also holds on new texts of the same kind

_label_scheme = attrgetter("task", "labels", "sensitive")


class Fit(NamedTuple):
    """What the band does to the texts that it was fitted on."""

    agreement: float
    escalated: float


def combine(
    small: Model,
    full: Bundle,
    texts: Sequence[str],
    agreement: float,
    folder: Path,
    device: str = "cpu",
) -> Fit:
    """Write to `folder` a bundle whose label is `full`'s on at least `agreement` of texts."""
    allowed = allowed_misses(len(texts), agreement)
    info = full.spec.info(full.digest)
    if _label_scheme(small.spec) != _label_scheme(full.spec):
        raise InputError("the two models have different labels: distil the small from the full")
    copy_bundle(full.folder, folder / FULL_STAGE)
    if not has_cpu_graph(full):
        full = add_cpu_graph(folder / FULL_STAGE, texts)
    wanted = served_probabilities(full, texts, device)

    # On the full model's scale, one set of thresholds is right whichever stage answers.
    calibrate(small, Examples(texts, wanted))
    small.spec = replace(
        small.spec, review_at=info.review_at, block_at=info.block_at, categories=info.categories
    )
    place_exits(small, texts)
    small.save(folder)
    # Only a CPU takes early exits, and the band must allow for them.
    small_device = "cpu" if small.spec.exit_below else device
    given = served_probabilities(add_cpu_graph(folder, texts), texts, small_device)

    scores, differs = info.score(given), answers(info, given) != answers(info, wanted)
    low, high = narrowest_band(scores, differs, info.review_at if info.sensitive else 0, allowed)
    Bundle.seal(folder, replace(small.spec, unsure=(low, high)))
    inside = (low <= scores) & (scores <= high)
    return Fit(1 - float((differs & ~inside).mean()), float(inside.mean()))


def answers(info: ModelInfo, probabilities: Floats) -> np.ndarray:
    """Each text's `label`, as a flag or, where nothing is sensitive, the top class."""
    if info.sensitive:
        return info.is_sensitive(probabilities)
    return probabilities.argmax(axis=1)


def allowed_misses(texts: int, agreement: float) -> int:
    """The most disagreements among `texts` that still show `agreement` with `CONFIDENCE`."""
    allowed = int(binom.ppf(1 - CONFIDENCE, texts, 1 - agreement)) - 1
    if allowed < 0:
        needed = np.log(1 - CONFIDENCE) / np.log(agreement)
        raise InputError(
            f"showing {agreement:.1%} agreement takes at least {np.ceil(needed):,.0f} distinct "
            f"texts, and there are {texts:,}"
        )
    return allowed


def narrowest_band(
    scores: Floats, differs: Flags, centre: float, allowed: int
) -> tuple[float, float]:
    """The band around `centre` with the fewest scores in it, and at most `allowed` misses out."""

    def edges(outermost_first: Floats) -> list[float]:
        """Where one side's edge lies if it leaves out 0, 1, 2, ... misses."""
        return [*outermost_first.tolist(), *[centre] * (allowed + 1)][: allowed + 1]

    misses = np.sort(scores[differs])
    lows, highs = edges(misses[misses < centre]), edges(misses[misses >= centre][::-1])
    bands = zip(lows, reversed(highs), strict=True)
    return min(bands, key=lambda band: ((band[0] <= scores) & (scores <= band[1])).sum())
