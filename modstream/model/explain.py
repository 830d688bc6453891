"""The spans of a text that raised its score, from the positions that the CNN head pooled."""

from collections.abc import Sequence

import numpy as np
from safetensors import safe_open

from modstream.abandoning import stop_if_abandoned
from modstream.model.bundle import WEIGHTS, Bundle
from modstream.runners import Runner
from modstream.scoring import Floats, Span
from modstream.text.tokenizing import TextEncoder

MOST_WINDOWS = 8
BATCH_TOKENS = 1024
SHARE_OF_PEAK = 0.4  # a token with less evidence than this is not part of a span


class Explainer:
    def __init__(self, bundle: Bundle, encoder: TextEncoder, runner: Runner) -> None:
        self._spec, self._encoder, self._runner = bundle.spec, encoder, runner
        with safe_open(bundle.folder / WEIGHTS, "numpy") as weights:
            self._classifier = weights.get_tensor("classifier.weight").astype(np.float32)
        if self._spec.task == "multi-class":  # softmax sees only differences between classes
            self._classifier -= self._classifier.mean(axis=0)
        shape = self._spec.architecture
        self._kernel_of_filter = np.repeat(shape.kernels, shape.filters)
        info = self._spec.info("")
        self._review_at = {
            info.labels.index(name): info.category(name).review_at
            for name in info.sensitive or info.labels
        }

    def __call__(self, texts: Sequence[str]) -> list[list[Span]]:
        """Each text's spans, in order. Only a CNN head has pooled positions; others give none."""
        if self._spec.architecture.head != "cnn":
            return [[] for _ in texts]
        return list(map(self._spans, texts, self._token_evidence(texts)))

    def _spans(self, text: str, evidence: Floats) -> list[Span]:
        if not evidence.any():
            return []
        normalized, origins = self._spec.normalizer.with_origins(text)
        offsets = self._encoder.offsets(normalized)
        edges = np.diff(evidence >= SHARE_OF_PEAK * evidence.max(), prepend=False, append=False)
        spans = []
        for first, end in np.flatnonzero(edges).reshape(-1, 2):
            places = origins[offsets[first][0] : offsets[end - 1][1]]
            weight = round(float(evidence[first:end].sum() / evidence.sum()), 3)
            spans.append(Span(min(places), max(places) + 1, weight))
        return sorted(spans)

    def _token_evidence(self, texts: Sequence[str]) -> list[Floats]:
        windows = self._spec.windows(self._encoder, texts)
        logits = self._runner.submit(windows.tokens)()
        ends = windows.offsets + windows.tokens.lengths - 2
        evidence, rows, targets = [], [], []
        for first, count in zip(windows.firsts.tolist(), windows.counts.tolist(), strict=True):
            evidence.append(np.zeros(ends[first + count - 1], np.float32))
            for row, label in self._strongest(logits[first : first + count]):
                rows.append(first + row)
                targets.append(
                    (evidence[-1][windows.offsets[first + row] : ends[first + row]], label)
                )
        chosen = windows.tokens.take(np.array(rows, np.int64))
        for group in chosen.similar_lengths(BATCH_TOKENS):
            stop_if_abandoned()
            batch = chosen.take(group)
            by_window = np.split(self._runner.activations(batch), batch.starts[1:])
            for index, activations in zip(group, by_window, strict=True):
                part, label = targets[index]
                np.maximum(part, self._window_evidence(activations, label)[1:-1], out=part)
        return evidence

    def _strongest(self, logits: Floats) -> list[tuple[int, int]]:
        """The windows of one text that are worth explaining, with the label to explain."""
        if not np.isfinite(logits).all():
            return []
        scores = self._spec.probabilities(logits)
        peaks = scores.max(axis=0)
        # A category that flags the text comes before a higher score that does not.
        label = max(self._review_at, key=lambda at: (peaks[at] >= self._review_at[at], peaks[at]))
        strength = scores[:, label]
        least = min(self._review_at[label], peaks[label])
        return [
            (row, label) for row in np.argsort(-strength)[:MOST_WINDOWS] if strength[row] >= least
        ]

    def _window_evidence(self, activations: Floats, label: int) -> Floats:
        """Each filter's contribution to `label`, shared among the tokens where it peaked."""
        contribution = np.maximum(activations.max(axis=0) * self._classifier[label], 0)
        distance = np.arange(len(activations))[:, None] - activations.argmax(axis=0)
        covered = (distance >= 0) & (distance < self._kernel_of_filter)
        return covered @ (contribution / self._kernel_of_filter)
