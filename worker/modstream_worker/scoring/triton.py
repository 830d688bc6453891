"""A `Scorer` that asks Triton, finds the text behind a failed request, and follows model swaps."""

import threading
import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from itertools import chain

import numpy as np

from modstream.cost import text_costs, within_budget
from modstream.errors import ScorerUnavailableError
from modstream.scoring import ModelInfo, Scores, Status
from modstream_worker.scoring.crashes import CrashFinder
from modstream_worker.scoring.guard import KNOWN_GOOD_TEXT, require_known_good
from modstream_worker.scoring.triton_channel import (
    DeadlineError,
    RequestFailedError,
    TritonChannel,
    WrongSetupError,
)
from modstream_worker.settings import SettingsError, TritonSettings
from modstream_worker.telemetry.health import Dependency

_MAX_ROWS = 8192  # max_batch_size in config.pbtxt
_REQUEST_COST = 32 * _MAX_ROWS
_COST_PER_DEADLINE = 25_000
_MAX_DEADLINE_DOUBLINGS = 4
_MISS_MEMORY_SECONDS = 600.0
_POLL_SECONDS = 1.0
_PROBE_SECONDS = 30.0


class TritonScorer:
    """Waits until Triton answers, then watches it for swaps of the model."""

    _model: ModelInfo  # from the latest answer
    device: str | None = None  # `cpu` or `gpu`, on the replica that was asked last

    def __init__(self, settings: TritonSettings, health: Dependency) -> None:
        self._health = health
        self._settings = settings
        self._closed = threading.Event()
        self._channel = TritonChannel(settings)
        self._versions: list[str] = []
        self._probe_due = self._device_due = 0.0
        self._crashes = CrashFinder(self._channel, self._probe)
        self._missed_deadlines: deque[float] = deque(maxlen=_MAX_DEADLINE_DOUBLINGS)
        self._wait_for_model()
        threading.Thread(target=self._watch, name="triton-watch", daemon=True).start()

    def model(self) -> ModelInfo:
        return self._model

    def score(self, texts: Sequence[str], *, explain: bool = False) -> Scores:
        if not texts:
            return self._unscored(0, explain)
        costs = np.maximum(text_costs(texts), _REQUEST_COST // _MAX_ROWS)
        costs[self._crashes.must_go_alone(texts)] = _REQUEST_COST
        requests = (texts[rows] for rows in within_budget(costs.tolist(), _REQUEST_COST))
        return _joined([part for request in requests for part in self._bisect(request, explain)])

    def close(self) -> None:
        self._closed.set()
        self._channel.close()

    def _bisect(self, texts: Sequence[str], explain: bool) -> list[Scores]:
        """Halves a failing request to find the bad text, while a known-good text still scores."""
        request = partial(self._infer_with_deadline, texts=texts, explain=explain)
        for _ in range(2):  # the second try may reach another replica
            with suppress(RequestFailedError):
                return [self._crashes.send(texts, request) or self._unscored(1, explain)]
        self._probe(self._channel)
        if len(texts) == 1:
            return [self._unscored(1, explain)]
        middle = len(texts) // 2
        return self._bisect(texts[:middle], explain) + self._bisect(texts[middle:], explain)

    def _unscored(self, count: int, explain: bool) -> Scores:
        model = self._model
        return Scores(
            model,
            np.full((count, len(model.labels)), np.nan, np.float32),
            np.full(count, Status.MODEL_FAILED, np.uint8),
            np.zeros(count, np.bool_),
            [[] for _ in range(count)] if explain else None,
        )

    def _infer_with_deadline(
        self, channel: TritonChannel, texts: Sequence[str], explain: bool
    ) -> Scores:
        """Each recent miss doubles the deadline, or a slow model would never finish a batch."""
        size = max(1, text_costs(texts).sum() / _COST_PER_DEADLINE)
        since = time.monotonic() - _MISS_MEMORY_SECONDS
        misses = sum(moment > since for moment in tuple(self._missed_deadlines))
        try:
            return self._infer(channel, texts, size * 2**misses, explain)
        except DeadlineError:
            self._missed_deadlines.append(time.monotonic())
            raise

    def _infer(
        self,
        channel: TritonChannel,
        texts: Sequence[str],
        deadlines: float = 1,
        explain: bool = False,
    ) -> Scores:
        scores = channel.infer(texts, deadlines * self._settings.timeout_seconds, explain=explain)
        if self._versions and scores.model != self._model:
            self._crashes.forget()
            self._versions = []  # this may be an outgoing version's late answer, so ask again
        self._model, self._probe_due = scores.model, time.monotonic() + _PROBE_SECONDS
        return scores

    def _probe(self, channel: TritonChannel) -> None:
        require_known_good(self._infer(channel, [KNOWN_GOOD_TEXT]))

    def _wait_for_model(self) -> None:
        while True:
            try:
                return self._refresh()
            except WrongSetupError as error:
                raise SettingsError(str(error)) from None
            except ScorerUnavailableError as error:
                self._health.failed(error)
                time.sleep(_POLL_SECONDS)

    def _watch(self) -> None:
        while not self._closed.wait(_POLL_SECONDS):
            try:
                self._refresh()
            except ScorerUnavailableError as error:
                if not self._closed.is_set():
                    self._health.failed(error)

    def _refresh(self) -> None:
        """Notice a swap even when every text is cached.

        Version numbers are cheap to ask for but can be reused, so a probe also scores a text.
        """
        versions = self._channel.served_versions()
        if versions != self._versions or not self._health.up or time.monotonic() > self._probe_due:
            self._probe(self._channel)
            self._versions = versions
            self._health.succeeded()
        if time.monotonic() > self._device_due:
            self._device_due = time.monotonic() + _PROBE_SECONDS
            with suppress(ScorerUnavailableError):  # a gauge is not worth an outage
                self.device = self._channel.device()


def _joined(parts: Sequence[Scores]) -> Scores:
    first = parts[0]
    if any(part.model != first.model for part in parts):
        raise ScorerUnavailableError("the model changed during a batch")
    return Scores(
        first.model,
        np.concatenate([part.probabilities for part in parts]),
        np.concatenate([part.status for part in parts]),
        np.concatenate([part.escalated for part in parts]),
        None if first.spans is None else list(chain.from_iterable(p.spans or () for p in parts)),
    )
