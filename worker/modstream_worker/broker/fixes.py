"""Repairs to kafka-python 3.0, each covered by a test against a real broker."""

from functools import cache
from typing import Any

from kafka import errors
from kafka.net.compat import KafkaNetClient
from kafka.record.default_records import DefaultRecordBatch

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


class _LenientBytes(bytearray):
    def __getitem__(self, index: Any) -> Any:
        item = super().__getitem__(index)
        return _LenientBytes(item) if isinstance(index, slice) else item

    def decode(self, encoding: str = "utf-8", errors: str = "replace") -> str:
        return super().decode(encoding, errors)


@cache
def tolerate_invalid_header_names() -> None:
    """Brokers accept header names that are not UTF-8, and the library cannot read past one."""
    read_strictly = DefaultRecordBatch._read_msg

    def read(batch: DefaultRecordBatch) -> object:
        try:
            return read_strictly(batch)
        except UnicodeDecodeError:
            batch._buffer = _LenientBytes(batch._buffer)
            return read_strictly(batch)

    DefaultRecordBatch._read_msg = read
