"""Labelled rows made fit for training: each text once, and in only one part."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from modstream.errors import InputError
from modstream.scoring import Floats
from modstream.text.normalize import Normalizer
from modstream_trainer.data.labels import Labels
from modstream_trainer.data.reading import Row

_CONFLICTS_SHOWN = 5

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Dataset:
    labels: Labels
    rows: Sequence[Row]
    targets: Floats  # [rows, labels]

    @classmethod
    def of(cls, labels: Labels, rows: Sequence[Row]) -> Self:
        targets: dict[tuple[str, ...], Floats] = {}
        for row in rows:
            if row.labels not in targets:
                try:
                    targets[row.labels] = labels.target(row.labels)
                except InputError as error:
                    raise InputError(f"{_place(row)}: {error}") from None
        table = np.array([targets[row.labels] for row in rows], np.float32)
        return cls(labels, rows, table.reshape(len(rows), len(labels.names)))

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def texts(self) -> list[str]:
        return [row.text for row in self.rows]

    def take(self, indexes: Sequence[int]) -> Self:
        return type(self)(self.labels, [self.rows[i] for i in indexes], self.targets[list(indexes)])

    def distinct(self, normalizer: Normalizer) -> Self:
        """Each text once. Where labels conflict, the last file decides, by majority."""
        copies = defaultdict(list)
        for index, text in enumerate(normalizer.many(self.texts)):
            copies[text].append(index)
        if repeats := len(self) - len(copies):
            logger.info("%d rows repeat an earlier text; each text counts once", repeats)
        conflicts = [group for group in copies.values() if len(self._grouped_by_labels(group)) > 1]
        kept = [index for index in map(self._winner, copies.values()) if index is not None]
        if conflicts:
            logger.warning(
                "%d texts have conflicting labels; %d with no majority are left out",
                len(conflicts),
                len(copies) - len(kept),
            )
        for group in conflicts[:_CONFLICTS_SHOWN]:
            rows = (self.rows[same[0]] for same in self._grouped_by_labels(group))
            logger.warning("  %s", "; ".join(f"{_place(r)}: {'+'.join(r.labels)}" for r in rows))
        return self.take(kept)

    def _grouped_by_labels(self, copies: Sequence[int]) -> list[list[int]]:
        """The rows grouped by their labels, the largest group first."""
        groups = defaultdict(list)
        for index in copies:
            groups[self.targets[index].tobytes()].append(index)
        return sorted(groups.values(), key=len, reverse=True)

    def _winner(self, copies: Sequence[int]) -> int | None:
        latest = self.rows[copies[-1]].file
        first, *others = self._grouped_by_labels([i for i in copies if self.rows[i].file == latest])
        return None if others and len(others[0]) == len(first) else first[0]

    def without(self, other: Self, normalizer: Normalizer) -> Self:
        taken = set(normalizer.many(other.texts))
        if not taken:
            return self
        kept = [i for i, text in enumerate(normalizer.many(self.texts)) if text not in taken]
        if lost := len(self) - len(kept):
            logger.info("%d texts also occur in %s, and count only there", lost, other.rows[0].file)
        return self.take(kept)

    def split(self, shares: Sequence[float], seed: int) -> list[Self]:
        """Random parts in these proportions, each with the same mix of labels."""
        rng = np.random.default_rng(seed)
        # Spread each class evenly along one line, then cut the line.
        places = np.empty(len(self))
        for members in self._grouped_by_labels(range(len(self))):
            places[members] = (rng.permutation(len(members)) + 0.5) / len(members)
        order = np.lexsort((rng.random(len(self)), places))
        cuts = np.round(np.cumsum(shares)[:-1] / sum(shares) * len(self)).astype(int)
        return [self.take(sorted(part)) for part in np.split(order, cuts)]

    def weights(self, class_weights: Sequence[str]) -> Floats | None:
        """Row weights, from `balanced` or from pairs such as `threat=5`."""
        if not class_weights or not self.rows:
            return None
        inside, classes = self.labels.membership(self.targets), self.labels.classes
        inside = np.column_stack([inside, ~inside.any(axis=1)])  # rows with no label at all
        if list(class_weights) == ["balanced"]:
            per_class = 1 / np.maximum(inside.sum(axis=0), 1)
        else:
            given = dict(_weight(pair, classes) for pair in class_weights)
            per_class = np.array([*(given.get(name, 1.0) for name in classes), 1.0])
        weights = (inside * per_class).max(axis=1)
        return (weights / weights.mean()).astype(np.float32)


class Parts(NamedTuple):
    train: Dataset
    test: Dataset
    validation: Dataset


def divide(given: Parts, shares: Sequence[float], normalizer: Normalizer, seed: int) -> Parts:
    """Split `given.train`, except into parts that the user has supplied. No text is in two."""
    test = given.test
    validation = given.validation.without(test, normalizer)
    pool = given.train.distinct(normalizer).without(test, normalizer)
    pool = pool.without(validation, normalizer)
    wanted = [shares[0], 0 if test else shares[1], 0 if validation else shares[2]]
    drawn = Parts(*pool.split(wanted, seed))
    if not drawn.train:
        raise InputError("no texts are left to train on")
    parts = Parts(drawn.train, test or drawn.test, validation or drawn.validation)
    logger.info("%d texts to train on, %d to test, %d to validate", *map(len, parts))
    return parts


def _weight(pair: str, classes: Sequence[str]) -> tuple[str, float]:
    name, _, number = pair.rpartition("=")
    if name not in classes or not number.replace(".", "", 1).isdecimal() or not float(number):
        raise InputError(
            f"--class-weights takes balanced, or CLASS=WEIGHT with a weight above 0 "
            f"and a class among {', '.join(classes)}; not {pair!r}"
        )
    return name, float(number)


def _place(row: Row) -> str:
    return f"{row.file} line {row.line}"
