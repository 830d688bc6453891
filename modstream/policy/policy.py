"""A policy turns a model's probabilities and a text's hits into a verdict."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from hashlib import sha256

import msgspec
import numpy as np
from numpy.typing import NDArray

from modstream.policy.finder import Finder
from modstream.policy.findings import Finding, hits, masked, reasons
from modstream.policy.rules import Rule
from modstream.policy.thresholds import Thresholds, in_force, model_reasons
from modstream.policy.words import WordList
from modstream.scoring import Floats, ModelInfo, rounded
from modstream.verdict import Verdict, iso_time


def digest_of(snapshot: bytes) -> str:
    return sha256(snapshot).hexdigest()[:32]


class Policy:
    """Never changes once built, so one batch is judged by one policy.

    `snapshot` is its whole content: the tables of a policy file with every list inline, as
    MessagePack. `digest` is `digest_of(snapshot)`.
    """

    def __init__(
        self,
        thresholds: Thresholds | None = None,
        surfaces: Mapping[str, Thresholds] | None = None,
        lists: Sequence[WordList] = (),
        rules: Sequence[Rule] = (),
    ) -> None:
        self._thresholds = thresholds or Thresholds()
        self._by_surface = dict(surfaces or {})
        self.lists = [words for words in lists if words.terms]
        self.checks: list[WordList | Rule] = [*self.lists, *rules]
        self.categories = frozenset(check.category for check in self.checks if check.category)
        self._finder = Finder(self.lists, rules) if self.checks else None
        self.surfaces = frozenset(self._by_surface).union(*(c.surfaces for c in (*lists, *rules)))
        tables = {"surfaces": self._by_surface, "lists": self.lists, "rules": list(rules)}
        content = msgspec.to_builtins(self._thresholds) | {k: v for k, v in tables.items() if v}
        self.snapshot = msgspec.msgpack.encode(content, order="sorted")
        self.digest = digest_of(self.snapshot)

    def applied_to(self, model: ModelInfo, surface: str | None = None) -> ModelInfo:
        """`model` with the thresholds that this policy puts in force on `surface`."""
        own = [self._by_surface[surface]] if surface in self._by_surface else []
        return in_force(model, [self._thresholds, *own])

    def find(
        self, texts: Sequence[str], surfaces: Sequence[str | None]
    ) -> dict[int, list[Finding]]:
        """What the lists and rules find, by the number of the text."""
        return self._finder.find(texts, surfaces) if self._finder else {}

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
        now = iso_time(datetime.now(UTC))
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
            for row, by_model in found.items():
                verdicts[rows[row]].add_reasons(by_model)
        if mask:
            for verdict, text in zip(verdicts, texts, strict=True):
                verdict.masked = text
        for index, findings in self.find(texts, surfaces).items():
            verdict = verdicts[index]
            verdict.add_reasons(reasons(findings))
            verdict.hits = hits(findings)
            if mask:
                verdict.masked = masked(texts[index], findings)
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
