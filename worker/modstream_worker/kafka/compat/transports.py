"""kafka-python's sockets, with two repairs."""

import socket
from contextlib import suppress
from typing import Any

from kafka.errors import KafkaConnectionError
from kafka.net.transport import KafkaSSLTransport, KafkaTCPTransport


class PlainTransport(KafkaTCPTransport):
    def _sock_recv(self) -> tuple[bytes, Exception | None]:
        """The library drops bytes that arrive with a disconnect, as a refused login's do."""
        data, error = super()._sock_recv()
        return data, None if data else error  # the next read meets the disconnect again

    async def handshake_by(self, deadline: float) -> None:
        """The library would wait for ever for a silent broker's half of a TLS handshake."""
        timer = self._net.call_at(deadline, lambda: _hang_up(self._sock))
        try:
            await self.handshake()
        except OSError as error:
            self.abort()
            raise KafkaConnectionError(f"handshake failed: {error}") from error
        finally:
            self._net.cancel(timer)


class TlsTransport(PlainTransport, KafkaSSLTransport):
    pass


def _hang_up(connection: Any) -> None:
    with suppress(OSError):
        socket.socket.shutdown(connection, socket.SHUT_RDWR)  # beneath the TLS layer
