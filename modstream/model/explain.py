"""The spans of a text that raised its score, from the positions that the CNN head pooled."""

import numpy as np
from safetensors import safe_open

from modstream.model.bundle import WEIGHTS, Bundle
from modstream.runners import Runner
from modstream.scoring import Floats, Span
from modstream.text.tokenizing import TextEncoder

MOST_WINDOWS = 8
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

    def __call__(self, text: str) -> list[Span]:
        """In text order. Only a CNN head has pooled positions; other heads give no spans."""
        if self._spec.architecture.head != "cnn":
            return []
        normalized, origins = self._spec.normalizer.with_origins(text)
        offsets = self._encoder.offsets(normalized)
        evidence = self._token_evidence(text, len(offsets))
        if not evidence.any():
            return []
        edges = np.diff(evidence >= SHARE_OF_PEAK * evidence.max(), prepend=False, append=False)
        spans = []
        for first, end in np.flatnonzero(edges).reshape(-1, 2):
            places = origins[offsets[first][0] : offsets[end - 1][1]]
            weight = round(float(evidence[first:end].sum() / evidence.sum()), 3)
            spans.append(Span(min(places), max(places) + 1, weight))
        return sorted(spans)

    def _token_evidence(self, text: str, tokens: int) -> Floats:
        spec = self._spec
        windows = spec.windows(self._encoder, [text])
        logits = self._runner.submit(windows.tokens)()
        evidence = np.zeros(tokens, np.float32)
        if not np.isfinite(logits).all():
            return evidence
        candidates = [spec.labels.index(name) for name in spec.sensitive or spec.labels]
        label = candidates[logits[:, candidates].max(axis=0).argmax()]
        strength = spec.probabilities(logits)[:, label]
        strongest = np.argsort(-strength)[:MOST_WINDOWS]
        for row in strongest[strength[strongest] >= min(spec.review_at, strength.max())]:
            activations = self._runner.activations(windows.tokens.take(np.array([row])))
            found = self._window_evidence(activations, label)[1:-1]
            part = evidence[windows.offsets[row] :][: len(found)]
            np.maximum(part, found, out=part)
        return evidence

    def _window_evidence(self, activations: Floats, label: int) -> Floats:
        """Each filter's push towards `label`, shared among the tokens where it peaked."""
        push = np.maximum(activations.max(axis=0) * self._classifier[label], 0)
        distance = np.arange(len(activations))[:, None] - activations.argmax(axis=0)
        covered = (distance >= 0) & (distance < self._kernel_of_filter)
        return covered @ (push / self._kernel_of_filter)
