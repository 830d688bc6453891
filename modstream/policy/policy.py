"""A policy turns a model's probabilities and a text's word hits into a verdict."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from hashlib import sha256

import msgspec
import numpy as np
from numpy.typing import NDArray

from modstream.policy.thresholds import Thresholds, model_reasons
from modstream.policy.words import WordList, WordLists, masked
from modstream.scoring import Floats, ModelInfo, rounded
from modstream.verdict import Verdict

MAX_REPORTED_HITS = 1_000  # keeps a verdict small enough for Kafka; all hits count and are masked


class Policy:
    """Never changes once built, so one batch is judged by one policy."""

    def __init__(
        self,
        thresholds: Thresholds | None = None,
        surfaces: Mapping[str, Thresholds] | None = None,
        lists: Sequence[WordList] = (),
    ) -> None:
        self._thresholds = thresholds or Thresholds()
        self._by_surface = dict(surfaces or {})
        self._words = WordLists(lists) if any(words.terms for words in lists) else None
        self.surfaces = frozenset(self._by_surface).union(*(words.surfaces for words in lists))
        meaning = (self._thresholds, self._by_surface, [words for words in lists if words.terms])
        self.digest = sha256(msgspec.msgpack.encode(meaning, order="sorted")).hexdigest()[:32]

    def judge(
        self,
        texts: Sequence[str],
        surfaces: Sequence[str | None],
        model: ModelInfo,
        probabilities: Floats,
        own_words: Floats | None = None,
        *,
        mask: bool = False,
    ) -> list[Verdict]:
        """One verdict per text. See `model_reasons` for `own_words`."""
        if model.sensitive:
            flags = model.is_sensitive(probabilities).tolist()
            labels = ["sensitive" if flag else "normal" for flag in flags]
        else:
            labels = [model.labels[top] for top in probabilities.argmax(axis=1).tolist()]
        now = datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
        verdicts = [
            Verdict(
                label=label,
                score=score,
                action="pass",
                reasons=(),
                scores=by_label,
                hits=(),
                model=model.digest,
                policy=self.digest,
                time=now,
            )
            for label, score, by_label in zip(
                labels,
                rounded(model.score(probabilities)).tolist(),
                _by_label(model.labels, probabilities),
                strict=True,
            )
        ]
        own_words = probabilities if own_words is None else own_words
        for rows, tables in self._tables(surfaces):
            found = model_reasons(model, probabilities[rows], own_words[rows], tables)
            for row, reasons in found.items():
                verdicts[rows[row]].add_reasons(reasons)
        if mask:
            for verdict, text in zip(verdicts, texts, strict=True):
                verdict.masked = text
        for index, reasons, hits in self._words.find(texts, surfaces) if self._words else ():
            verdict = verdicts[index]
            verdict.add_reasons(reasons)
            verdict.hits = tuple(hits[:MAX_REPORTED_HITS])
            if mask:
                verdict.masked = masked(texts[index], hits)
        return verdicts

    def _tables(
        self, surfaces: Sequence[str | None]
    ) -> Iterator[tuple[NDArray[np.intp], list[Thresholds]]]:
        """Rows in groups, each with the tables of thresholds that apply to it."""
        others = np.ones(len(surfaces), np.bool_)
        for name in self._by_surface.keys() & surfaces:
            rows = np.flatnonzero([surface == name for surface in surfaces])
            others[rows] = False
            yield rows, [self._thresholds, self._by_surface[name]]
        yield np.flatnonzero(others), [self._thresholds]


def _by_label(labels: Sequence[str], probabilities: Floats) -> list[dict[str, float]]:
    # Column by column: a third of the cost of `dict(zip(labels, row))` for each row.
    rows: list[dict[str, float]] = [{} for _ in range(len(probabilities))]
    for label, column in zip(labels, rounded(probabilities).T.tolist(), strict=True):
        for row, probability in zip(rows, column, strict=True):
            row[label] = probability
    return rows
