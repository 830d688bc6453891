"""The one cache, score and decide step behind Kafka, files, HTTP and Python."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import compress, islice
from os import PathLike
from pathlib import Path
from time import perf_counter

import numpy as np

from modstream.cache import MemoryCache, ScoreCache, read_scores, text_keys, write_scores
from modstream.errors import InputError
from modstream.failure import Cause, Failure
from modstream.item import Item, Name
from modstream.policy import LivePolicy, Policy, load_policy
from modstream.scoring import MAX_TEXT_CHARACTERS, Scorer, Scores, Status, are_probabilities
from modstream.text.quotes import own_words
from modstream.verdict import Evidence, Verdict, combined

_FAILURES = {
    Status.TOO_LONG: (Cause.TOO_LONG, "the text is too long for the model"),
    Status.NOT_UTF8: (Cause.NOT_UTF8, "the text is not UTF-8"),
    Status.MODEL_FAILED: (Cause.MODEL_FAILED, "the model failed on this text"),
}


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
    """Turns texts and items into verdicts. Thread-safe.

    `model` is a bundle's folder or any scorer; by default, the bundled model in this process.
    `policy` is a policy or its file; by default, the model's own thresholds and no word lists.
    `max_characters` bounds all the texts of one item together.
    """

    def __init__(
        self,
        model: Scorer | str | PathLike[str] | None = None,
        policy: Policy | LivePolicy | str | PathLike[str] | None = None,
        *,
        cache: ScoreCache | None = None,
        observer: Callable[[BatchReport], None] | None = None,
        max_characters: int = MAX_TEXT_CHARACTERS,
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
        self._max_characters = max_characters

    @property
    def policy(self) -> Policy:
        return self._policy.current if isinstance(self._policy, LivePolicy) else self._policy

    def moderate(
        self,
        text: str | Item,
        surface: Name | None = None,
        *,
        explain: bool = False,
        mask: bool = False,
    ) -> Verdict:
        """Raises `InputError` for a text that cannot be scored."""
        [result] = self.moderate_many([text], surface, explain=explain, mask=mask)
        if isinstance(result, Failure):
            raise InputError(result.error)
        return result

    def moderate_many(
        self,
        texts: Iterable[str | Item | Failure],
        surfaces: Iterable[Name | None] | Name | None = None,
        *,
        explain: bool = False,
        mask: bool = False,
        echo: bool = False,
    ) -> list[Verdict | Failure]:
        """One result for each text or item, in order, all from one model and one policy.

        A `Failure`, from a record that could not be read, comes back in its place.
        `surfaces` is one for all, or one for each, and applies to those that name none.
        `explain` adds the spans that drove each score, `mask` the text with its hits starred out,
        and `echo` the text. Raises `ScorerUnavailableError` when the model cannot answer at all.
        """
        entries = [self._within_limit(entry) for entry in _as_items(texts, surfaces)]
        items = [entry for entry in entries if isinstance(entry, Item)]
        if not items:
            return entries  # type: ignore[return-value]
        report = BatchReport()
        judged = iter(self._judge(*_texts_and_surfaces(items), explain, mask, report))
        if self._observer:
            self._observer(report)
        return [
            _result(entry, judged, echo) if isinstance(entry, Item) else entry for entry in entries
        ]

    def _within_limit(self, entry: Item | Failure) -> Item | Failure:
        if isinstance(entry, Item) and entry.characters > self._max_characters:
            error = f"the text is longer than {self._max_characters:,} characters"
            return Failure(Cause.TOO_LONG, error, entry.id)
        return entry

    def _judge(
        self,
        texts: list[str],
        surfaces: list[str | None],
        explain: bool,
        mask: bool,
        report: BatchReport,
    ) -> list[Verdict | Status]:
        """For each text, its verdict or why it has none."""
        policy = self.policy  # read once, since it may be reloaded meanwhile
        distinct: dict[str, int] = {}
        rows = [distinct.setdefault(text, len(distinct)) for text in texts]
        scores = self._scores(list(distinct), explain, report)
        probabilities, status = scores.probabilities[rows], scores.status[rows]
        with report.timing("policy"):
            verdicts = policy.judge(texts, surfaces, scores.model, probabilities, mask=mask)

        # Nobody is blocked for the words of someone whom they name or quote.
        if quoting := dict(_blocked_with_quotes(texts, verdicts)):
            at = list(quoting)
            own = self._scores(list(quoting.values()), False, report)
            if own.model.digest != scores.model.digest:  # the model was swapped meanwhile
                return self._judge(texts, surfaces, explain, mask, report)
            status[at] = own.status
            with report.timing("policy"):
                again = policy.judge(
                    [texts[index] for index in at],
                    [surfaces[index] for index in at],
                    scores.model,
                    probabilities[at],
                    own.probabilities,
                    mask=mask,
                )
            for index, verdict in zip(at, again, strict=True):
                verdicts[index] = verdict

        if scores.spans is not None:
            for verdict, row in zip(verdicts, rows, strict=True):
                verdict.spans = [Evidence(*span) for span in scores.spans[row]]
        results: list[Verdict | Status] = [*verdicts]
        for index in np.flatnonzero(status).tolist():
            results[index] = Status(status[index])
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
        scores = Scores.of(model, probabilities)
        if missing:
            fresh = self._ask_model([texts[i] for i in missing], [keys[i] for i in missing], report)
            if fresh.model.digest != model.digest:  # swapped since the cache was read
                return self._ask_model(texts, keys, report)
            scores.patch(missing, fresh)
        report.cached += len(texts) - len(missing)
        return scores

    def _ask_model(
        self, texts: list[str], keys: Sequence[bytes], report: BatchReport, *, explain: bool = False
    ) -> Scores:
        with report.timing("model"):
            scores = self.scorer.score(texts, explain=explain)
        report.scored += len(texts)
        report.escalated += int(scores.escalated.sum())
        status = scores.status.copy()
        invalid = (status == Status.OK) & ~are_probabilities(scores.probabilities)
        status[invalid] = Status.MODEL_FAILED
        good = status == Status.OK
        if good.any():
            with report.timing("cache"):
                good_keys = list(compress(keys, good))
                write_scores(self.cache, scores.model, good_keys, scores.probabilities[good])
        return replace(scores, status=status)


def _as_items(
    texts: Iterable[str | Item | Failure], surfaces: Iterable[Name | None] | Name | None
) -> list[Item | Failure]:
    if isinstance(texts, str):
        raise TypeError("moderate_many() takes several texts; use moderate() for one")
    entries = [Item(entry) if isinstance(entry, str) else entry for entry in texts]
    for kind in set(map(type, entries)):
        if not issubclass(kind, Item | Failure):
            raise TypeError(f"a text must be a str or an Item, not {kind.__name__}")
    if surfaces is None:
        return entries
    defaults = [surfaces] * len(entries) if isinstance(surfaces, Name) else list(surfaces)
    if len(defaults) != len(entries):
        raise ValueError(f"got {len(defaults)} surfaces for {len(entries)} texts")
    return [
        Item(entry.text, entry.id, default, entry.kept)
        if isinstance(entry, Item) and not entry.has_surface
        else entry
        for entry, default in zip(entries, defaults, strict=True)
    ]


def _texts_and_surfaces(items: Sequence[Item]) -> tuple[list[str], list[str | None]]:
    """Every text, with its item's surface as a policy names it."""
    texts: list[str] = []
    surfaces: list[str | None] = []
    for item in items:
        surface = None if item.surface is None else str(item.surface)
        if isinstance(item.text, str):
            texts.append(item.text)
            surfaces.append(surface)
        else:
            texts += item.texts
            surfaces += [surface] * len(item.text)
    return texts, surfaces


def _blocked_with_quotes(texts: list[str], verdicts: list[Verdict]) -> Iterator[tuple[int, str]]:
    """The index and the writer's own words of each blocked text that names or quotes someone."""
    for index, verdict in enumerate(verdicts):
        if verdict.action == "block" and (own := own_words(texts[index])) != texts[index]:
            yield index, own


def _result(item: Item, judged: Iterator[Verdict | Status], echo: bool) -> Verdict | Failure:
    """Takes the results for the item's texts from `judged`."""
    if isinstance(item.text, str):
        result = next(judged)
    else:
        parts = dict(zip(item.text, list(islice(judged, len(item.text))), strict=True))
        verdicts = {field: part for field, part in parts.items() if isinstance(part, Verdict)}
        failed = [part for part in parts.values() if isinstance(part, Status)]
        result = failed[0] if failed else combined(verdicts)
    if not isinstance(result, Verdict):
        return Failure(*_FAILURES[result], item.id)
    result.id, result.surface, result.kept = item.id, item.surface, item.kept
    if echo:
        result.text = item.text
    return result
