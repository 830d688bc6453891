"""What kafka-python's clients take as `kafka_client`, and so the way in for the other repairs."""

from typing import Any

from kafka import errors
from kafka.net.compat import KafkaNetClient
from kafka.net.selector import NetworkSelector

from modstream_worker.kafka.compat.connections import ConnectionManager

_RECHECK_MS = 10


class NetworkClient(KafkaNetClient):
    def __init__(self, **config: Any) -> None:
        net = NetworkSelector(**config)
        super().__init__(net, ConnectionManager(net, **config))


class ProducerNetworkClient(NetworkClient):
    def await_ready(self, *arguments: Any, **options: Any) -> bool:
        """Upon the library's exception, its sender drops the transaction's pending request."""
        try:
            return super().await_ready(*arguments, **options)
        except errors.KafkaConnectionError:
            return False

    def connection_delay(self, node_id: int) -> float:
        """The sender sleeps this many milliseconds, and so would spin while a broker is silent."""
        return max(super().connection_delay(node_id), _RECHECK_MS)
