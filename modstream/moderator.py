"""The one cache, score and decide step behind Kafka, files, HTTP and Python."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import compress
from os import PathLike
from pathlib import Path
from time import perf_counter

import numpy as np
from numpy.typing import NDArray

from modstream.cache import MemoryCache, ScoreCache, read_scores, text_keys, write_scores
from modstream.errors import InputError
from modstream.policy import LivePolicy, Policy, load_policy
from modstream.scoring import MAX_TEXT_CHARACTERS, Floats, Scorer, Scores, Status
from modstream.verdict import Evidence, Failure, Verdict


@dataclass
class BatchReport:
    """What one call did. Counts are of distinct texts."""

    cached: int = 0
    scored: int = 0
    escalated: int = 0
    seconds: dict[str, float] = field(default_factory=dict)  # "cache", "model", "policy", if run

    @contextmanager
    def timing(self, stage: str) -> Iterator[None]:
        started = perf_counter()
        yield
        self.seconds[stage] = self.seconds.get(stage, 0.0) + perf_counter() - started


class Moderator:
    """Turns texts into verdicts. Thread-safe.

    `model` is a bundle's folder or any scorer; by default, the bundled model in this process.
    `policy` is a policy or its file; by default, the model's own thresholds and no word lists.
    """

    def __init__(
        self,
        model: Scorer | str | PathLike[str] | None = None,
        policy: Policy | LivePolicy | str | PathLike[str] | None = None,
        *,
        cache: ScoreCache | None = None,
        observer: Callable[[BatchReport], None] | None = None,
    ) -> None:
        if model is None or isinstance(model, str | PathLike):
            from modstream.engine import Engine  # a client of Triton need not load ONNX Runtime

            model = Engine(None if model is None else Path(model))
        if isinstance(policy, str | PathLike):
            policy = load_policy(Path(policy), model.model())
        self.scorer: Scorer = model
        self._policy = Policy() if policy is None else policy
        self.cache = MemoryCache() if cache is None else cache
        self._observer = observer

    @property
    def policy(self) -> Policy:
        return self._policy.current if isinstance(self._policy, LivePolicy) else self._policy

    def moderate(
        self, text: str, surface: str | None = None, *, explain: bool = False, mask: bool = False
    ) -> Verdict:
        """Raises `InputError` for a text that cannot be scored."""
        [result] = self.moderate_many([text], [surface], explain=explain, mask=mask)
        if isinstance(result, Failure):
            raise InputError(result.error)
        return result

    def moderate_many(
        self,
        texts: Iterable[str],
        surfaces: Iterable[str | None] | str | None = None,
        *,
        explain: bool = False,
        mask: bool = False,
    ) -> list[Verdict | Failure]:
        """One result per text, in order, all from one model and one policy.

        `surfaces` has one name for each text, or is one name for all. `explain` adds the spans
        that drove each score, and `mask` the text with its hits starred out.
        Raises `ScorerUnavailableError` when the model cannot answer at all.
        """
        batch = _checked_texts(texts)
        places = _one_surface_each(surfaces, len(batch))
        accepted = [text for text in batch if len(text) <= MAX_TEXT_CHARACTERS]
        if len(accepted) == len(batch):
            return self._moderate(batch, places, explain, mask)
        fits = [len(text) <= MAX_TEXT_CHARACTERS for text in batch]
        rest = iter(self._moderate(accepted, list(compress(places, fits)), explain, mask))
        return [next(rest) if fit else Failure(Status.TOO_LONG) for fit in fits]

    def _moderate(
        self, texts: list[str], surfaces: list[str | None], explain: bool, mask: bool
    ) -> list[Verdict | Failure]:
        if not texts:
            return []
        report = BatchReport()
        distinct: dict[str, int] = {}
        rows = [distinct.setdefault(text, len(distinct)) for text in texts]
        scores = self._scores(list(distinct), explain, report)
        with report.timing("policy"):
            verdicts = self.policy.judge(
                texts, surfaces, scores.model, scores.probabilities[rows], mask=mask
            )
        if scores.spans is not None:
            for verdict, row in zip(verdicts, rows, strict=True):
                verdict.spans = [Evidence(*span) for span in scores.spans[row]]
        results: list[Verdict | Failure] = [*verdicts]
        for index in np.flatnonzero(scores.status[rows]):
            results[index] = Failure(Status(scores.status[rows[index]]))
        if self._observer:
            self._observer(report)
        return results

    def _scores(self, texts: list[str], explain: bool, report: BatchReport) -> Scores:
        keys = text_keys(texts)
        if explain:  # spans are not cached
            return self._ask_model(texts, keys, report, explain=True)
        model = self.scorer.model()
        with report.timing("cache"):
            probabilities = read_scores(self.cache, model, keys)
        missing = np.flatnonzero(~are_probabilities(probabilities)).tolist()
        if len(missing) == len(texts):
            return self._ask_model(texts, keys, report)
        status = np.zeros(len(texts), np.uint8)
        escalated = np.zeros(len(texts), np.bool_)
        if missing:
            fresh = self._ask_model([texts[i] for i in missing], [keys[i] for i in missing], report)
            if fresh.model.digest != model.digest:  # swapped since the cache was read
                return self._ask_model(texts, keys, report)
            probabilities[missing] = fresh.probabilities
            status[missing] = fresh.status
            escalated[missing] = fresh.escalated
        report.cached = len(texts) - len(missing)
        return Scores(model, probabilities, status, escalated)

    def _ask_model(
        self, texts: list[str], keys: Sequence[bytes], report: BatchReport, *, explain: bool = False
    ) -> Scores:
        with report.timing("model"):
            scores = self.scorer.score(texts, explain=explain)
        report.scored += len(texts)
        report.escalated += int(scores.escalated.sum())
        status = scores.status.copy()
        status[(status == Status.OK) & ~are_probabilities(scores.probabilities)] = (
            Status.MODEL_FAILED
        )
        good = status == Status.OK
        if good.any():
            with report.timing("cache"):
                good_keys = list(compress(keys, good))
                write_scores(self.cache, scores.model, good_keys, scores.probabilities[good])
        return replace(scores, status=status)


def are_probabilities(rows: Floats) -> NDArray[np.bool_]:
    return np.all((rows >= 0) & (rows <= 1), axis=1)


def _checked_texts(texts: Iterable[str]) -> list[str]:
    if isinstance(texts, str):
        raise TypeError("moderate_many() takes several texts; use moderate() for one")
    batch = list(texts)
    for kind in set(map(type, batch)):
        if not issubclass(kind, str):
            raise TypeError(f"a text must be a str, not {kind.__name__}")
    return batch


def _one_surface_each(surfaces: Iterable[str | None] | str | None, count: int) -> list[str | None]:
    if surfaces is None or isinstance(surfaces, str):
        return [surfaces] * count
    places = list(surfaces)
    if len(places) != count:
        raise ValueError(f"got {len(places)} surfaces for {count} texts")
    return places
