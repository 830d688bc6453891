"""A `Scorer` that asks Triton over gRPC."""

import threading
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from itertools import chain

import numpy as np
import orjson
from tritonclient.grpc import InferenceServerClient, InferInput, InferRequestedOutput
from tritonclient.utils import InferenceServerException

from modstream.errors import ScorerUnavailableError
from modstream.scoring import ModelInfo, Scores, Span, Status
from modstream_worker import health
from modstream_worker.guard import KNOWN_GOOD_TEXT, require_known_good
from modstream_worker.settings import SettingsError, TritonSettings

_MAX_ROWS = 8192  # max_batch_size in config.pbtxt
_CHARACTERS_PER_DEADLINE = 25_000
_PATIENCE_DOUBLINGS = 4
_PATIENCE_SECONDS = 600.0
_HUNG_SECONDS = 5.0
_POLL_SECONDS = 1.0
_PROBE_SECONDS = 30.0
_OUTPUTS = ("scores", "status", "escalated", "info")
_CHANNEL_OPTIONS = [
    ("grpc.lb_policy_name", "round_robin"),
    ("grpc.use_local_subchannel_pool", 1),  # or a new channel would inherit a hung connection
    ("grpc.initial_reconnect_backoff_ms", 200),
    ("grpc.max_reconnect_backoff_ms", 2000),
    ("grpc.dns_min_time_between_resolutions_ms", 2000),
    ("grpc.max_send_message_length", -1),
    ("grpc.max_receive_message_length", -1),
]
_parse_model = lru_cache(maxsize=8)(ModelInfo.from_json)


class _RequestFailedError(ScorerUnavailableError):
    """The model raised an error, which one of the request's texts may have caused."""


class _DeadlineError(ScorerUnavailableError):
    pass


class _WrongSetupError(ScorerUnavailableError):
    """At start-up a mistake in the settings; later, an outage like any other."""


class TritonScorer:
    """Waits until Triton answers, then watches it for swaps of the model."""

    def __init__(self, settings: TritonSettings) -> None:
        self._settings = settings
        self._client = self._connect()
        self._closed = threading.Event()
        self._versions: list[str] = []
        self._probe_due = 0.0
        self._missed_deadlines: deque[float] = deque(maxlen=_PATIENCE_DOUBLINGS)
        self._wait_for_model()
        threading.Thread(target=self._watch, name="triton-watch", daemon=True).start()

    def model(self) -> ModelInfo:
        return self._model

    def score(self, texts: Sequence[str], *, explain: bool = False) -> Scores:
        if not texts:
            return self._unscored(0, explain)
        chunks = (texts[start : start + _MAX_ROWS] for start in range(0, len(texts), _MAX_ROWS))
        return _joined([part for chunk in chunks for part in self._isolate(chunk, explain)])

    def close(self) -> None:
        """Also cancels the requests in flight."""
        self._closed.set()
        self._client.close()

    def _isolate(self, texts: Sequence[str], explain: bool) -> list[Scores]:
        """Halve a request that fails, for as long as the model works on a known-good text."""
        for _ in range(2):  # the second try may reach another replica
            with suppress(_RequestFailedError):
                return [self._infer_patiently(texts, explain)]
        self._probe()
        if len(texts) == 1:
            return [self._unscored(1, explain)]
        middle = len(texts) // 2
        return self._isolate(texts[:middle], explain) + self._isolate(texts[middle:], explain)

    def _unscored(self, count: int, explain: bool) -> Scores:
        model = self._model
        return Scores(
            model,
            np.full((count, len(model.labels)), np.nan, np.float32),
            np.full(count, Status.MODEL_FAILED, np.uint8),
            np.zeros(count, np.bool_),
            [[] for _ in range(count)] if explain else None,
        )

    def _infer_patiently(self, texts: Sequence[str], explain: bool) -> Scores:
        """Each recent miss doubles the deadline, or a slow model would never finish a batch."""
        size = max(1, sum(map(len, texts)) / _CHARACTERS_PER_DEADLINE)
        since = time.monotonic() - _PATIENCE_SECONDS
        misses = sum(moment > since for moment in tuple(self._missed_deadlines))
        try:
            return self._infer(texts, explain, self._settings.timeout_seconds * size * 2**misses)
        except _DeadlineError:
            self._missed_deadlines.append(time.monotonic())
            raise

    def _infer(self, texts: Sequence[str], explain: bool, seconds: float) -> Scores:
        shape = [len(texts), 1]
        values = np.array([text.encode(errors="surrogatepass") for text in texts], object)
        inputs = [InferInput("text", shape, "BYTES").set_data_from_numpy(values.reshape(shape))]
        if explain:
            ones = np.ones(shape, np.bool_)
            inputs.append(InferInput("explain", shape, "BOOL").set_data_from_numpy(ones))
        outputs = [*_OUTPUTS, "spans"] if explain else _OUTPUTS
        with self._calling() as client:
            result = client.infer(
                self._settings.model_name,
                inputs,
                outputs=list(map(InferRequestedOutput, outputs)),
                client_timeout=seconds,
            )
        arrays = {name: result.as_numpy(name) for name in outputs}
        if any(array is None for array in arrays.values()):  # seen while Triton is under strain
            raise ScorerUnavailableError("Triton's answer was incomplete")
        self._model = model = _parse_model(arrays["info"].item())
        self._probe_due = time.monotonic() + _PROBE_SECONDS
        spans = None
        if explain:
            rows = map(orjson.loads, arrays["spans"].ravel())
            spans = [[Span(*span) for span in row] for row in rows]
        status, escalated = arrays["status"].ravel(), arrays["escalated"].ravel()
        return Scores(model, arrays["scores"], status, escalated, spans)

    def _probe(self) -> None:
        require_known_good(self._infer([KNOWN_GOOD_TEXT], False, self._settings.timeout_seconds))

    def _wait_for_model(self) -> None:
        while True:
            try:
                return self._refresh()
            except _WrongSetupError as error:
                raise SettingsError(str(error)) from None
            except ScorerUnavailableError as error:
                health.MODEL.failed(error)
                time.sleep(_POLL_SECONDS)

    def _watch(self) -> None:
        while not self._closed.wait(_POLL_SECONDS):
            try:
                self._refresh()
            except ScorerUnavailableError as error:
                if not self._closed.is_set():
                    health.MODEL.failed(error)

    def _refresh(self) -> None:
        """Notice a swap even when every text is cached.

        Version numbers are free to ask for but can be reused, so now and then a text is scored.
        """
        versions = self._served_versions()
        if versions != self._versions or not health.MODEL.up or time.monotonic() > self._probe_due:
            self._probe()
            self._versions = versions
            health.MODEL.succeeded()

    def _served_versions(self) -> list[str]:
        name, seconds = (
            self._settings.model_name,
            min(self._settings.timeout_seconds, _HUNG_SECONDS),
        )
        try:
            with self._calling() as client:
                found = client.get_model_metadata(name, client_timeout=seconds)
        except _DeadlineError:
            # A hung replica keeps its connection, and its turn, until the channel is replaced.
            self._client = self._connect()
            client.close()
            raise
        if not {output.name for output in found.outputs}.issuperset(_OUTPUTS):
            raise _WrongSetupError(
                f"MODSTREAM_TRITON__MODEL_NAME: Triton's model {name!r} is not a modstream model"
            )
        return list(found.versions)

    def _connect(self) -> InferenceServerClient:
        return InferenceServerClient(
            self._settings.url,
            ssl=self._settings.tls,
            root_certificates=self._settings.ca_file,
            certificate_chain=self._settings.cert_file,
            private_key=self._settings.key_file,
            channel_args=_CHANNEL_OPTIONS,
        )

    @contextmanager
    def _calling(self) -> Iterator[InferenceServerClient]:
        try:
            yield self._client
        except ValueError:
            raise ScorerUnavailableError("the connection to Triton was closed") from None
        except InferenceServerException as error:
            code = str(error.status()).removeprefix("StatusCode.")
            raise self._explain(code, error.message()) from None

    def _explain(self, code: str, message: str) -> ScorerUnavailableError:
        triton, name = f"Triton at {self._settings.url}", self._settings.model_name
        if code == "NOT_FOUND" or "unknown model" in message:
            return _WrongSetupError(f"MODSTREAM_TRITON__MODEL_NAME: {triton} has no model {name!r}")
        if "handshake failed" in message.lower() and "verif" in message.lower():
            return _WrongSetupError(
                f"MODSTREAM_TRITON__CA_FILE: {triton} is not trusted: {message}"
            )
        if code == "DEADLINE_EXCEEDED":
            return _DeadlineError(f"{triton} did not answer in time")
        if code in ("INTERNAL", "UNKNOWN"):
            # The model's own message may quote a text.
            return _RequestFailedError(f"the model raised an error; see the log of {triton}")
        return ScorerUnavailableError(f"{triton}: {message if code == 'UNAVAILABLE' else code}")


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
