"""A bundle's scores as a worker would get them."""

from collections.abc import Sequence

import numpy as np
from tqdm import tqdm

from modstream.engine import Engine
from modstream.errors import BundleError
from modstream.model.bundle import CPU_GRAPH, Bundle
from modstream.scoring import Floats

_TEXTS_PER_STEP = 2_048


def has_cpu_graph(bundle: Bundle) -> bool:
    return (bundle.folder / CPU_GRAPH).is_file()


def served_probabilities(bundle: Bundle, texts: Sequence[str], device: str = "cpu") -> Floats:
    """Raises rather than let a failed text pass for a normal one."""
    if device == "cpu" and not has_cpu_graph(bundle):
        raise BundleError(
            f"{bundle.folder} has no CPU graph: use an exported copy, or --device cuda"
        )
    engine, parts = Engine(bundle.folder, device), []
    with tqdm(total=len(texts), unit="text", delay=2, leave=False, disable=None) as bar:
        for start in range(0, len(texts), _TEXTS_PER_STEP):
            parts.append(engine.score(texts[start : start + _TEXTS_PER_STEP]).probabilities)
            bar.update(len(parts[-1]))
    probabilities = np.concatenate(parts)
    if failed := np.isnan(probabilities).any(axis=1).sum():
        raise BundleError(f"the model gives no score for {failed} of {len(texts)} texts")
    return probabilities
