"""The gRPC connection to Triton's replicas, and what each of its errors means."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import contextmanager
from functools import lru_cache
from threading import Event, Lock

import numpy as np
from tritonclient.grpc import InferenceServerClient, InferInput, InferRequestedOutput, InferResult
from tritonclient.grpc.model_config_pb2 import ModelInstanceGroup
from tritonclient.utils import InferenceServerException

from modstream.abandoning import stop_if_abandoned
from modstream.errors import ScorerUnavailableError
from modstream.json_codec import from_json
from modstream.scoring import ModelInfo, Scores, Span
from modstream_worker.settings import TritonSettings
from modstream_worker.tls import load_certificates

_HUNG_SECONDS = 5.0
_ABANDON_POLL_SECONDS = 0.1
_OUTPUTS = ("scores", "status", "escalated", "info")
_OPTIONS = [
    ("grpc.enable_http_proxy", 0),  # or `https_proxy` would divert every text, even on loopback
    ("grpc.use_local_subchannel_pool", 1),  # or a new channel would inherit a hung connection
    ("grpc.initial_reconnect_backoff_ms", 200),
    ("grpc.max_reconnect_backoff_ms", 2000),
    ("grpc.dns_min_time_between_resolutions_ms", 2000),
    ("grpc.max_send_message_length", -1),
    ("grpc.max_receive_message_length", -1),
]
_ROUND_ROBIN = ("grpc.lb_policy_name", "round_robin")
_PICK_FIRST = (
    "grpc.service_config",
    '{"loadBalancingConfig": [{"pick_first": {"shuffleAddressList": true}}]}',
)
_parse_model = lru_cache(maxsize=8)(ModelInfo.from_json)


class RequestFailedError(ScorerUnavailableError):
    """The model raised an error, which one of the request's texts may have caused."""


class DeadlineError(ScorerUnavailableError):
    """Triton is slow or hung."""


class ReplicaLostError(ScorerUnavailableError):
    """The replica or its Python backend is gone: since earlier, or because of this request."""


class WrongSetupError(ScorerUnavailableError):
    """At start-up a mistake in the settings; later, an outage like any other."""


class TritonChannel:
    """Each call goes to the next replica."""

    def __init__(self, settings: TritonSettings, parent: "TritonChannel | None" = None) -> None:
        if settings.tls:
            load_certificates(settings, "TRITON")  # gRPC would report only a timeout
        self._settings = settings
        self._closed: Event = parent._closed if parent else Event()
        self._is_root = parent is None
        self._options = [*_OPTIONS, _PICK_FIRST if parent else _ROUND_ROBIN]
        self._sending = Lock()  # `async_infer` would mix up the answers of two threads
        self._client = self._connect()

    def to_one_replica(self) -> "TritonChannel":
        """A new channel to one replica, picked at random. Closing `self` also ends its calls."""
        return TritonChannel(self._settings, self)

    def infer(self, texts: Sequence[str], seconds: float, *, explain: bool = False) -> Scores:
        shape = [len(texts), 1]
        values = np.array([text.encode(errors="surrogatepass") for text in texts], object)
        inputs = [InferInput("text", shape, "BYTES").set_data_from_numpy(values.reshape(shape))]
        if explain:
            ones = np.ones(shape, np.bool_)
            inputs.append(InferInput("explain", shape, "BOOL").set_data_from_numpy(ones))
        outputs = [*_OUTPUTS, "spans"] if explain else _OUTPUTS
        result = self._await_answer(inputs, outputs, seconds)
        arrays = {name: result.as_numpy(name) for name in outputs}
        if any(array is None for array in arrays.values()):  # seen while Triton is under strain
            raise ScorerUnavailableError("Triton's answer was incomplete")
        spans = None
        if explain:
            rows = map(from_json, arrays["spans"].ravel())
            spans = [[Span(*span) for span in row] for row in rows]
        model = _parse_model(arrays["info"].item())
        status, escalated = arrays["status"].ravel(), arrays["escalated"].ravel()
        return Scores(model, arrays["scores"], status, escalated, spans)

    def served_versions(self) -> list[str]:
        """Does not queue behind the model, so a late answer means a hung replica."""
        name = self._settings.model_name
        seconds = min(self._settings.timeout_seconds, _HUNG_SECONDS)
        try:
            with self._calling() as client:
                found = client.get_model_metadata(name, client_timeout=seconds)
        except DeadlineError:
            # A hung replica stays in the rotation until the channel is replaced.
            self._client = self._connect()
            client.close()
            raise
        if not {output.name for output in found.outputs}.issuperset(_OUTPUTS):
            raise WrongSetupError(
                f"MODSTREAM_TRITON__MODEL_NAME: Triton's model {name!r} is not a modstream model"
            )
        return list(found.versions)

    def device(self) -> str:
        """`gpu` or `cpu`: where the next replica put the model, whatever its file asked for."""
        with self._calling() as client:
            found = client.get_model_config(self._settings.model_name, client_timeout=_HUNG_SECONDS)
        kinds = {group.kind for group in found.config.instance_group}
        return "gpu" if kinds == {ModelInstanceGroup.KIND_GPU} else "cpu"

    def close(self) -> None:
        """Also cancels the requests in flight."""
        if self._is_root:
            self._closed.set()
        self._client.close()

    def _await_answer(
        self, inputs: list[InferInput], outputs: Sequence[str], seconds: float
    ) -> InferResult:
        """If the caller abandons the request, Triton is told to drop it."""
        answer: Future[InferResult] = Future()

        def receive(result: InferResult, error: Exception | None) -> None:
            answer.set_exception(error) if error else answer.set_result(result)

        wanted = list(map(InferRequestedOutput, outputs))
        with self._calling() as client:
            with self._sending:
                call = client.async_infer(
                    self._settings.model_name,
                    inputs,
                    receive,
                    outputs=wanted,
                    client_timeout=seconds,
                )
            try:
                while not wait([answer], _ABANDON_POLL_SECONDS).done:
                    stop_if_abandoned()
                    if self._closed.is_set():
                        call.cancel()
            finally:
                call.cancel()
            return answer.result()

    def _connect(self) -> InferenceServerClient:
        return InferenceServerClient(
            self._settings.url,
            ssl=self._settings.tls,
            root_certificates=self._settings.ca_file,
            certificate_chain=self._settings.cert_file,
            private_key=self._settings.key_file,
            channel_args=self._options,
        )

    @contextmanager
    def _calling(self) -> Iterator[InferenceServerClient]:
        try:
            yield self._client
        except ValueError:
            raise ScorerUnavailableError("the connection to Triton was closed") from None
        except InferenceServerException as error:
            code = str(error.status()).removeprefix("StatusCode.")
            raise self._translate_error(code, error.message()) from None

    def _translate_error(self, code: str, message: str) -> ScorerUnavailableError:
        triton, name = f"Triton at {self._settings.url}", self._settings.model_name
        if code == "NOT_FOUND" or "unknown model" in message:
            return WrongSetupError(f"MODSTREAM_TRITON__MODEL_NAME: {triton} has no model {name!r}")
        if "handshake failed" in message.lower() and "verif" in message.lower():
            return WrongSetupError(f"MODSTREAM_TRITON__CA_FILE: {triton} is not trusted: {message}")
        if code == "DEADLINE_EXCEEDED":
            return DeadlineError(f"{triton} did not answer in time")
        if code == "UNAVAILABLE":
            return ReplicaLostError(f"{triton}: {message}")
        if "Stub process" in message:
            return ReplicaLostError(f"the Python backend of {triton} has died")
        if code in ("INTERNAL", "UNKNOWN"):
            # The model's own message may quote a text.
            return RequestFailedError(f"the model raised an error; see the log of {triton}")
        return ScorerUnavailableError(f"{triton}: {code}")
