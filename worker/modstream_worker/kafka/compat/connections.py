"""kafka-python's connections, changed so that one silent broker cannot hold up a client."""

import math
import ssl
import time
from contextlib import suppress
from itertools import cycle
from typing import Any

from kafka import errors
from kafka.future import Future
from kafka.net.inet import create_connection
from kafka.net.manager import KafkaConnectionManager

from modstream_worker.kafka.compat.transports import PlainTransport, TlsTransport

_HEAD_START_MS = 250  # of one bootstrap address over the next
_ANSWER_SECONDS = 1.5  # after which a request that any broker can answer goes to another
_REFUSALS = (
    errors.SaslAuthenticationFailedError,
    errors.UnsupportedSaslMechanismError,
    errors.IncompatibleBrokerVersion,
    ssl.SSLCertVerificationError,
)


class ConnectionManager(KafkaConnectionManager):
    def __init__(self, net: Any, **config: Any) -> None:
        super().__init__(net, **config)
        self._bootstrapped_at: tuple[str, int] | None = None
        self._refresh_metadata = self.cluster._do_refresh_metadata
        self.cluster._do_refresh_metadata = self._refresh_metadata_or_move_on
        self.cluster.add_listener(self._disconnect_departed_brokers)

    def least_loaded_node(self) -> int | None:
        """The broker likeliest to answer. To the library, a silent one looks the least loaded."""
        usable = [
            broker
            for broker in self.cluster.brokers()
            if not self.connection_delay(broker.node_id)
            and not getattr(self._conns.get(broker.node_id), "paused", False)
        ]
        return min(usable, key=self._rank).node_id if usable else None

    def _rank(self, broker: Any) -> tuple[bool, float, int, bool]:
        """Lowest is best: no overdue request, heard from lately, few failures, bootstrapped."""
        overdue, silent_since = False, math.inf
        if (connection := self._conns.get(broker.node_id)) and connection.connected:
            sent_before = time.monotonic() - _ANSWER_SECONDS / 2
            overdue = any(sent < sent_before for _, _, sent, *_ in connection.in_flight_requests)
            silent_since = -connection.transport.last_read
        failures, *_ = self._backoff.get(broker.node_id, (0,))
        return overdue, silent_since, failures, (broker.host, broker.port) != self._bootstrapped_at

    async def _do_bootstrap(self, deadline: float | None) -> bool:
        """Tries the addresses side by side. The library gives one of them the whole deadline."""
        outcome, attempts = Future(), dict[str, Future]()
        for broker in cycle(self.cluster.bootstrap_brokers()):
            if self.closed or time.monotonic() > (deadline or math.inf):
                break
            if broker.node_id not in attempts or attempts[broker.node_id].is_done:
                attempts[broker.node_id] = self.call_soon(self._bootstrap_from, broker, outcome)
            with suppress(errors.KafkaTimeoutError):
                await self.wait_for(outcome, _HEAD_START_MS)
                self.cluster.start_refresh_loop()
                return True
        raise errors.KafkaTimeoutError("no bootstrap address answered")

    async def _bootstrap_from(self, broker: Any, outcome: Future) -> None:
        """Passes on a refused login or certificate, which the library reports as a timeout."""
        connection = self.get_connection(broker.node_id, refresh_metadata_on_err=False)
        try:
            await connection
            metadata = await connection.send_request(self.cluster.metadata_request())
            if metadata.brokers and not outcome.is_done:
                self._bootstrapped_at = broker.host, broker.port
                self.cluster.update_metadata(metadata)
                outcome.success(None)
        except errors.KafkaError as error:
            cause = error.__cause__ or error
            if isinstance(cause, _REFUSALS) and not outcome.is_done:
                outcome.failure(cause)
        finally:
            connection.close()

    async def _connect(self, node: Any, connection: Any, **options: Any) -> None:
        """The library counts a broker that accepts the socket, and then says nothing, as reached.

        So it would never look for a silent coordinator's successor.
        """
        await super()._connect(node, connection, **options | {"reset_backoff_on_connect": False})
        if connection.connected:
            self.reset_backoff(node.node_id)
        elif not self.connection_delay(node.node_id):
            self.update_backoff(node.node_id)

    async def _build_transport(self, node: Any, timeout_at: float) -> PlainTransport:
        options = self.config["socket_options"]
        sock = await create_connection(self._net, node.host, node.port, options, None, timeout_at)
        if self.ssl_enabled:
            context = self.config["ssl_context"]
            transport: PlainTransport = TlsTransport(
                self._net, sock, host=node.host, ssl_context=context
            )
        else:
            transport = PlainTransport(self._net, sock, host=node.host)
        await transport.handshake_by(timeout_at)
        return transport

    async def _refresh_metadata_or_move_on(self, node_id: int | None) -> None:
        """The library asks no other broker until its request to a silent one has timed out."""
        await self.wait_for(self.call_soon(self._refresh_metadata, node_id), _ANSWER_SECONDS * 1000)

    def _disconnect_departed_brokers(self, cluster: Any) -> None:
        """Requests to a broker that the cluster has given up need not wait out their timeouts.

        For joining a group, that timeout is five minutes.
        """
        present = {str(broker.node_id) for broker in cluster.brokers()}
        for node_id, connection in list(self._conns.items()):
            departed = str(node_id).removeprefix("coordinator-") not in present
            if departed and not cluster.is_bootstrap(node_id):
                self.update_backoff(node_id)
                connection.close(errors.KafkaConnectionError("the broker has left the cluster"))
