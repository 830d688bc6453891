"""What the labels in a data set mean: the task, the classes, and which of them are sensitive."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from modstream.errors import InputError
from modstream.model.spec import Spec
from modstream.scoring import Floats, ModelInfo, Task
from modstream.text.folding import fold
from modstream.verdict import BUNDLED_CATEGORIES

YES = frozenset({"1", "true", "yes", "y", "是"})
NO = frozenset({"0", "false", "no", "n", "否"})
_SENSITIVE = frozenset(
    {"sensitive", "abusive", "offensive", "toxic", "block", "敏感", "违规", "不良", "冒犯", "拦截"}
)
_NORMAL = frozenset(
    {"normal", "harmless", "safe", "clean", "neither", "pass", "正常", "安全", "合规", "通过"}
)
NOTHING = "none"  # as the only sensitive label: a plain classifier, such as one for sentiment
_NO_CATEGORY = _NORMAL | {NOTHING}  # in a multi-label task
_TWO_SIDED = YES | NO | _SENSITIVE | _NORMAL
HARMLESS = NO | _NO_CATEGORY
_HARMS = frozenset(BUNDLED_CATEGORIES)  # as the console exports them
_FEWEST_ROWS = 3  # per class; fewer is likely a typo
_FEWEST_FOR_A_CATEGORY = 10  # rows, to add one to a trained model
_NAMES_SHOWN = 15


@dataclass(frozen=True)
class Labels:
    task: Task
    names: tuple[str, ...]
    sensitive: tuple[str, ...]
    # What a binary task's data calls sensitive and normal, when the user has said.
    flagged_values: frozenset[str] = frozenset()
    passed_values: frozenset[str] = frozenset()

    @classmethod
    def binary(cls, flagged: Iterable[str] = (), among: Iterable[str] = ()) -> Self:
        keys = frozenset(map(fold, flagged))
        return cls(
            "binary", ("sensitive",), ("sensitive",), keys, frozenset(map(fold, among)) - keys
        )

    @classmethod
    def infer(
        cls, rows: Sequence[tuple[str, ...]], task: Task | None, sensitive: Sequence[str]
    ) -> Self:
        """The meaning of `rows`, from what the user has said and from well-known label names."""
        counts = _count(rows)
        names = tuple(sorted(counts, key=lambda name: (name.isdecimal() and int(name), name)))
        keys = set(map(fold, names))
        if task == "multi-label" or (not task and any(len(row) != 1 for row in rows)):
            names = tuple(name for name in names if fold(name) not in _NO_CATEGORY)
            if not names:
                raise InputError("no row has a label")
            return cls("multi-label", names, pick(sensitive, names) if sensitive else names)
        if len(names) < 2:
            raise InputError(f"training needs two classes, and the only label is {listed(names)}")
        # A binary model keeps no label names, so it suits only well-known ones, such as 0 and 1.
        if task != "multi-class" and keys <= _TWO_SIDED:
            usual = keys & (YES | _SENSITIVE)
            if set(map(fold, sensitive)) in (set(), usual):
                return cls.binary()
        if rare := [name for name in names if counts[name] < _FEWEST_ROWS]:
            raise InputError(
                f"fewer than {_FEWEST_ROWS} rows are labelled {listed(rare)}: mend or remove them"
            )
        if sensitive:
            flagged = pick(sensitive, names)
        elif task == "multi-class" and not keys & _NORMAL:
            flagged = ()
        else:
            flagged = presumed_sensitive("multi-class", names)
        if task == "binary":
            if not flagged:
                raise InputError("a binary task needs a sensitive label")
            return cls.binary(flagged, names)
        return cls("multi-class", names, flagged)

    @classmethod
    def of_model(
        cls, model: Spec | ModelInfo, rows: Sequence[tuple[str, ...]], sensitive: Sequence[str]
    ) -> Self:
        """The model's own classes or, if `rows` say only that, sensitive and normal."""
        names = tuple(_count(rows))
        keys = set(map(fold, names))
        known = {*map(fold, model.labels), *(_NO_CATEGORY if model.task == "multi-label" else ())}
        own = not sensitive and (keys <= known or bool((keys & known) - _TWO_SIDED))
        if model.task != "binary" and (own or not model.sensitive):
            return cls(model.task, model.labels, model.sensitive)
        return cls.binary(pick(sensitive, names), names) if sensitive else cls.binary()

    @property
    def classes(self) -> tuple[str, ...]:
        return ("normal", "sensitive") if self.task == "binary" else self.names

    def target(self, row: tuple[str, ...]) -> Floats:
        """One row's labels as the model's outputs should be; NaN for harm of no named category."""
        keys = set(map(fold, row))
        if self.task == "binary":
            return np.array([max(map(self._is_sensitive, keys), default=False)], np.float32)
        own = list(map(fold, self.names))
        if self.task == "multi-label" and keys and keys <= _SENSITIVE.difference(own):
            return np.full(len(own), np.nan, np.float32)
        blank = _NO_CATEGORY if self.task == "multi-label" else set()
        if unknown := keys.difference(own, blank):
            raise InputError(f"the label {listed(unknown)} is not one of {listed(self.names)}")
        if self.task == "multi-class" and len(keys) != 1:
            raise InputError(f"has {len(keys)} labels, and a multi-class task needs one")
        return np.array([key in keys for key in own], np.float32)

    def _is_sensitive(self, key: str) -> bool:
        if self.flagged_values:
            known = self.flagged_values | self.passed_values
            if key not in known | {*self.classes}:
                raise InputError(f"the label {listed([key])} is not one of {listed(known)}")
            return key in self.flagged_values or key == "sensitive"
        if key not in _TWO_SIDED | _HARMS:
            raise InputError(
                f"the label {listed([key])} is neither sensitive nor normal; "
                "mend it, or name the sensitive labels with --sensitive LABEL"
            )
        return key in YES | _SENSITIVE | _HARMS

    def membership(self, targets: Floats) -> np.ndarray:
        """Which of `classes` each row is in."""
        inside = targets > 0.5
        return np.hstack([~inside, inside]) if self.task == "binary" else inside

    def is_sensitive(self, targets: Floats) -> np.ndarray:
        return ((targets > 0.5) | np.isnan(targets)) @ np.isin(self.names, self.sensitive)

    def describe(self, rows: Sequence[tuple[str, ...]]) -> str:
        """How each label is being read, so that the user can check each guess."""
        sides: dict[bool, list[str]] = {True: [], False: []}
        for name, count in sorted(_count(rows).items()):
            sides[self.is_sensitive(self.target((name,))[None])[0]].append(f"{name} ({count:,})")
        flagged, rest = (", ".join(sides[side]) or NOTHING for side in (True, False))
        return f"{self.task} labels. Sensitive: {flagged}. Not sensitive: {rest}."


def new_categories(model: Spec, rows: Sequence[tuple[str, ...]]) -> tuple[str, ...]:
    """The labels that name a category which `model` could take and does not have."""
    if model.task == "multi-class" or not model.sensitive:
        return ()
    counts, known = _count(rows), {*map(fold, model.labels), *_TWO_SIDED, NOTHING}
    names = sorted(name for name in counts if fold(name) not in known)
    if rare := [name for name in names if counts[name] < _FEWEST_FOR_A_CATEGORY]:
        raise InputError(
            f"the model has no category {listed(rare)}, only {listed(model.labels)}: mend the "
            f"label, or give at least {_FEWEST_FOR_A_CATEGORY} rows with it to add the category"
        )
    return tuple(names)


def presumed_sensitive(task: Task, names: Sequence[str]) -> tuple[str, ...]:
    """All but the harmless labels, if one such as `normal` or `toxic` shows a moderation task."""
    keys = set(map(fold, names))
    if keys & (_SENSITIVE if task == "multi-label" else _NORMAL):
        return tuple(name for name in names if fold(name) not in _NORMAL | NO)
    raise InputError(
        f"the labels are {listed(names)}: name the sensitive ones with --sensitive LABEL, "
        f"or give --sensitive {NOTHING} for a classifier that flags nothing"
    )


def pick(wanted: Sequence[str], names: Sequence[str]) -> tuple[str, ...]:
    """Those of `names` that the user has called sensitive."""
    keys = set(map(fold, wanted))
    if keys == {NOTHING}:
        return ()
    if unknown := keys.difference(map(fold, names)):
        raise InputError(f"--sensitive {listed(unknown)} is not among the labels {listed(names)}")
    return tuple(name for name in names if fold(name) in keys)


def listed(names: Iterable[str]) -> str:
    ordered = sorted(names)
    shown = ", ".join(repr(name[:30]) for name in ordered[:_NAMES_SHOWN])
    return (
        shown if len(ordered) <= _NAMES_SHOWN else f"{shown} and {len(ordered) - _NAMES_SHOWN} more"
    )


def _count(rows: Sequence[tuple[str, ...]]) -> Counter[str]:
    """Rows per label, under the commonest of its spellings."""
    spellings: dict[str, str] = {}
    counts = Counter[str]()
    for name, count in Counter(name for row in rows for name in row).most_common():
        counts[spellings.setdefault(fold(name), name)] += count
    return counts
