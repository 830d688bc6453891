"""A bundle's scores and verdicts as a worker would get them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeVar

import numpy as np
from tqdm import tqdm

from modstream.engine import Engine
from modstream.errors import BundleError
from modstream.item import Item
from modstream.model.bundle import CPU_GRAPH, Bundle
from modstream.moderator import Moderator
from modstream.policy import Policy
from modstream.scoring import Floats
from modstream.verdict import Verdict

_TEXTS_PER_STEP = 2_048

Entry = TypeVar("Entry")


class Served(NamedTuple):
    verdicts: list[Verdict]
    probabilities: Floats  # [items, labels], the highest over an item's texts


def has_cpu_graph(bundle: Bundle) -> bool:
    return (bundle.folder / CPU_GRAPH).is_file()


def served_probabilities(
    bundle: Bundle, texts: Sequence[str], device: str = "cpu", *, early_exit: bool = True
) -> Floats:
    """Raises rather than let a failed text pass for a normal one."""
    engine = _engine(bundle, device, early_exit)
    probabilities = np.concatenate([engine.score(step).probabilities for step in _steps(texts)])
    _refuse_failures(int(np.isnan(probabilities).any(axis=1).sum()), len(texts))
    return probabilities


def served_verdicts(bundle: Bundle, items: Sequence[Item], policy: Policy, device: str) -> Served:
    """Raises if any item gets no verdict."""
    moderator = Moderator(_engine(bundle, device), policy)
    results = (result for step in _steps(items) for result in moderator.moderate_many(step))
    verdicts = [result for result in results if isinstance(result, Verdict)]
    _refuse_failures(len(items) - len(verdicts), len(items))
    return Served(verdicts, np.array([list(v.scores.values()) for v in verdicts], np.float32))


def _engine(bundle: Bundle, device: str, early_exit: bool = True) -> Engine:
    if device == "cpu" and not has_cpu_graph(bundle):
        raise BundleError(
            f"{bundle.folder} has no CPU graph: use an exported copy, or --device cuda"
        )
    return Engine(bundle.folder, device, early_exit=early_exit)


def _steps(entries: Sequence[Entry]) -> Iterator[Sequence[Entry]]:
    with tqdm(total=len(entries), unit="text", delay=2, leave=False, disable=None) as bar:
        for start in range(0, len(entries), _TEXTS_PER_STEP):
            yield (step := entries[start : start + _TEXTS_PER_STEP])
            bar.update(len(step))


def _refuse_failures(failed: int, total: int) -> None:
    if failed:
        raise BundleError(f"the model gives no score for {failed} of {total} texts")
