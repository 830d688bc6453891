"""Raw texts in, scores out: the one path behind Triton's model and in-process scoring."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from threading import Lock

import numpy as np

from modstream.abandoning import stop_if_abandoned
from modstream.cost import text_costs, within_budget
from modstream.model.bundle import FULL_STAGE, Bundle, bundled_model
from modstream.model.explain import Explainer
from modstream.runners import open_runner, turn_tokens
from modstream.runners.turns import InTurns
from modstream.scoring import MAX_TEXT_CHARACTERS, Floats, ModelInfo, Scores, Span, Status
from modstream.text.windows import Windows

# Texts go to the runner in chunks, so that it computes one while the next is tokenized.
CHUNK_COST = 65_536
_LONG_CHARACTERS = 16_384


class Engine:
    """A `Scorer` that runs a model bundle in this process. Threads that share it take turns.

    Without `early_exit`, a CPU runs every layer for every text, as a GPU always does.
    """

    def __init__(
        self, bundle_folder: Path | str | None = None, device: str = "cpu", early_exit: bool = True
    ) -> None:
        self._bundle = Bundle.open(Path(bundle_folder or bundled_model()))
        self._spec = self._bundle.spec
        self._info = self._spec.info(self._bundle.digest)
        self._encoder = self._bundle.encoder()
        self._runner = InTurns(open_runner(self._bundle, device, early_exit), turn_tokens(device))
        # A long text takes tens of megabytes in these steps, so only one is in each at a time.
        self._tokenizing, self._explaining = Lock(), Lock()
        # Loaded now: by its first use the folder may be gone, or hold another model.
        self._explainer = Explainer(self._bundle, self._encoder, self._runner)
        full_stage = self._bundle.folder / FULL_STAGE
        self._full = Engine(full_stage, device, early_exit) if self._spec.unsure else None

    def model(self) -> ModelInfo:
        return self._info

    def warm_up(self) -> None:
        self._runner.warm_up()
        if self._full:
            self._full.warm_up()

    def score(self, texts: Sequence[str], *, explain: bool = False) -> Scores:
        too_long = np.array([len(text) > MAX_TEXT_CHARACTERS for text in texts], bool)
        if too_long.any():
            texts = _blanked(texts, too_long)
        scores = Scores.of(self._info, self._probabilities(texts))
        scores.escalated[:] = self._unsure(scores.probabilities) & ~too_long
        scores.fail(np.isnan(scores.probabilities).any(axis=1), Status.MODEL_FAILED)
        if explain:
            scores = replace(scores, spans=self._explain(_blanked(texts, scores.escalated)))
        if self._full and (rows := np.flatnonzero(scores.escalated).tolist()):
            scores.patch(rows, self._full.score([texts[row] for row in rows], explain=explain))
        scores.fail(too_long, Status.TOO_LONG)
        return scores

    def _explain(self, texts: Sequence[str]) -> list[list[Span]]:
        spans = []
        for rows in within_budget(text_costs(texts).tolist(), _LONG_CHARACTERS):
            with _alone_if_long(self._explaining, texts[rows]):
                spans += self._explainer(texts[rows])
        return spans

    def _probabilities(self, texts: Sequence[str]) -> Floats:
        logits = [np.empty((0, len(self._spec.labels)), np.float32)]
        pending: list[tuple[Callable[[], Floats], Windows]] = []

        def collect_oldest() -> None:
            wait, windows = pending.pop(0)
            logits.append(self._spec.text_logits(wait(), windows))

        for rows in within_budget(text_costs(texts).tolist(), CHUNK_COST):
            with _alone_if_long(self._tokenizing, texts[rows]):
                windows = self._spec.windows(self._encoder, texts[rows])
            pending.append((self._runner.submit(windows.tokens), windows))
            if len(pending) > 1:
                collect_oldest()
        if pending:
            collect_oldest()
        return self._spec.probabilities(np.concatenate(logits))

    def _unsure(self, probabilities: Floats) -> np.ndarray:
        if not self._spec.unsure:
            return np.zeros(len(probabilities), bool)
        low, high = self._spec.unsure
        score = self._info.score(probabilities)
        return (low <= score) & (score <= high)


def _blanked(texts: Sequence[str], mask: np.ndarray) -> list[str]:
    """Blanks cost next to nothing, and keep the other rows where they are."""
    return ["" if blank else text for text, blank in zip(texts, mask, strict=True)]


@contextmanager
def _alone_if_long(lock: Lock, texts: Sequence[str]) -> Iterator[None]:
    with lock if max(map(len, texts)) > _LONG_CHARACTERS else nullcontext():
        stop_if_abandoned()
        yield
