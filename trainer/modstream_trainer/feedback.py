"""Teaching a model its corrections without letting it forget the rest."""

from collections.abc import Sequence

import numpy as np

from modstream_trainer.fitting import Examples
from modstream_trainer.model import Model


def with_rehearsal(model: Model, corrections: Examples, texts: Sequence[str]) -> Examples:
    """Adds `texts` with the model's present scores as targets.

    Corrections are mostly the model's mistakes. Alone, they would teach it to reverse itself.
    """
    normalize = model.spec.normalizer
    corrected = set(map(normalize, corrections.texts))
    texts = [text for text in texts if normalize(text) not in corrected]
    weights = corrections.weights
    if weights is None:
        weights = np.ones(len(corrections.texts), np.float32)
    return Examples(
        [*corrections.texts, *texts],
        np.concatenate([corrections.targets, model.probabilities(texts)]),
        np.concatenate([weights, np.ones(len(texts), np.float32)]),
    )
