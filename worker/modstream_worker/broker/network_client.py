"""kafka-python 3.0's network client, with two repairs."""

from typing import Any

from kafka import errors
from kafka.net.compat import KafkaNetClient

_REFUSALS = (errors.SaslAuthenticationFailedError, errors.UnsupportedSaslMechanismError)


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
