"""kafka-python 3.0's network client, with three repairs."""

from collections.abc import Callable
from typing import Any

from kafka import errors
from kafka.net.compat import KafkaNetClient
from kafka.net.transport import KafkaSSLTransport, KafkaTCPTransport

_REFUSALS = (errors.SaslAuthenticationFailedError, errors.UnsupportedSaslMechanismError)

_Receive = Callable[[Any], tuple[bytes, Exception | None]]


def _keeping_last_words(receive: _Receive) -> _Receive:
    """The library drops bytes that arrive together with a disconnect, as a refused login's do."""

    def patched(transport: Any) -> tuple[bytes, Exception | None]:
        data, error = receive(transport)
        return data, None if data else error  # the next read meets the disconnect again

    return patched


for _transport in (KafkaSSLTransport, KafkaTCPTransport):
    _transport._sock_recv = _keeping_last_words(_transport._sock_recv)


class NetworkClient(KafkaNetClient):
    def __init__(self, **config: Any) -> None:
        super().__init__(**config)
        self._refusal: Exception | None = None
        self._get_connection = self._manager.get_connection
        self._manager.get_connection = self._get_connection_unless_refused

    def await_ready(self, *arguments: Any, **options: Any) -> bool:
        """Upon the library's exception, its sender drops the transaction's pending request."""
        try:
            return super().await_ready(*arguments, **options)
        except errors.KafkaConnectionError:
            return False

    def _get_connection_unless_refused(self, *arguments: Any, **options: Any) -> Any:
        """The library only logs a refused login, retries it, and then reports a timeout."""
        if self._manager.bootstrapped:
            return self._get_connection(*arguments, **options)
        if self._refusal:
            raise self._refusal
        connection = self._get_connection(*arguments, **options)
        connection.init_future.add_errback(self._note_refusal)
        return connection

    def _note_refusal(self, error: Exception) -> None:
        if isinstance(error, _REFUSALS):
            self._refusal = error
