"""Teaching an existing model corrections or new categories, and measuring what that cost."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from modstream.errors import InputError
from modstream.scoring import Floats
from modstream_trainer.data.datasets import Dataset, Parts
from modstream_trainer.data.labels import Labels, new_categories
from modstream_trainer.data.reading import Row
from modstream_trainer.evaluation.calibration import calibrate, fit_thresholds
from modstream_trainer.models.categories import add_categories
from modstream_trainer.models.model import Model
from modstream_trainer.training.rehearsal import Rehearsal, with_present_answers
from modstream_trainer.training.supervised import Examples

logger = logging.getLogger(__name__)


class Continuation:
    """Reads the rows' labels against the model's. Call `prepare`, train, then call `finish`."""

    def __init__(self, model: Model, rows: Sequence[Row], sensitive: Sequence[str]) -> None:
        spec, values = model.spec, [row.labels for row in rows]
        self._model, self._old = model, spec.info("")
        self.added = () if sensitive else new_categories(spec, values)
        if self.added:
            names = (*spec.labels, *self.added)
            self.labels = Labels("multi-label", names, (*spec.sensitive, *self.added))
        else:
            self.labels = Labels.of_model(spec, values, sensitive)
        if spec.task == "multi-class" and self.labels.task != spec.task:
            raise InputError(f"this model needs its own labels: {', '.join(spec.labels)}")

    def prepare(
        self, parts: Parts, class_weights: Sequence[str], traffic: Sequence[str], seed: int
    ) -> tuple[Examples, Examples]:
        """What to train and to validate on. The model takes its new categories here."""
        train, validation = (
            with_present_answers(
                self._model, Examples(d.texts, self._targets(d), d.weights(class_weights))
            )
            for d in (parts.train, parts.validation)
        )
        held_out = parts.test.texts + parts.validation.texts
        self._rehearsal = Rehearsal(self._model, train, traffic, held_out, seed)
        if self.added:
            logger.info("New categories: %s", ", ".join(self.added))
            add_categories(self._model, self.added)
        return self._rehearsal.examples, validation

    def finish(self, validation: Examples, sensitive_share: float | None) -> None:
        """Fits the new categories' thresholds, and logs what the old ones lost."""
        if self.added and validation.texts:
            self._fit_new_categories(validation, sensitive_share)
        texts, before = self._rehearsal.unseen
        after = self._model.probabilities(texts)
        logger.info("On %d texts that were not rehearsed:", len(texts))
        for name in self._old.sensitive:
            column, own, changes = self._old.labels.index(name), self._old.category(name), []
            for kind, limit in (("flags", own.review_at), ("blocks", own.block_at)):
                was, now = before[:, column] >= limit, after[:, column] >= limit
                lost, gained = (was & ~now).sum(), (now & ~was).sum()
                changes.append(f"lost {lost} of {was.sum()} {kind}, and gained {gained}")
            logger.info("  %s: %s", name, "; ".join(changes))

    def _targets(self, data: Dataset) -> Floats:
        """NaN for what a row does not say."""
        model, targets = self._model, data.targets.copy()
        if model.spec.task != "multi-label" and not self.added:
            return targets
        if self.labels.task == "binary":
            flagged = np.isin(model.spec.labels, model.spec.sensitive)
            harmless = np.where(flagged, 0, np.nan)
            return np.where(targets > 0.5, self._likeliest(data), harmless).astype(np.float32)
        files, ticked = np.array([str(row.file) for row in data.rows]), data.targets > 0.5
        for file in set(files):
            rows, named = files == file, ticked[files == file].any(axis=0)
            # "normal" clears every category, unless the file is about new ones.
            if not named[len(self._old.labels) :].any():
                rows &= ticked.any(axis=1)
            targets[np.ix_(rows, ~named)] = np.nan
        if len(unnamed := np.flatnonzero(np.isnan(data.targets).any(axis=1))):
            targets[unnamed, : len(self._old.labels)] = self._likeliest(data.take(unnamed.tolist()))
        return targets

    def _likeliest(self, data: Dataset) -> np.ndarray:
        """Targets for texts that are only called sensitive: 1 for the likeliest category."""
        flagged = np.isin(self._old.labels, self._old.sensitive)
        likeliest = np.where(flagged, self._model.probabilities(data.texts), -1).argmax(axis=1)
        return np.where(np.eye(len(flagged), dtype=np.bool_)[likeliest], 1, np.nan)

    def _fit_new_categories(self, validation: Examples, sensitive_share: float | None) -> None:
        model, targets = self._model, validation.targets.copy()
        targets[:, : len(self._old.labels)] = np.nan  # which leaves their scores as they are
        calibrate(model, Examples(validation.texts, targets))
        scores, categories = model.probabilities(validation.texts), dict(model.spec.categories)
        for column, name in enumerate(self.added, len(self._old.labels)):
            known = ~np.isnan(targets[:, column])
            truth = targets[known, column] > 0.5
            own = fit_thresholds(scores[known, column], truth, sensitive_share) or categories[name]
            categories[name] = own
            logger.info("%s: review_at = %g, block_at = %g", name, own.review_at, own.block_at)
        model.spec = replace(model.spec, categories=categories)
