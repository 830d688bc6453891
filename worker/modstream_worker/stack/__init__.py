"""Real Kafka, Redis and Triton servers on loopback, without Docker."""

from modstream_worker.stack.kafka import Broker, Kafka
from modstream_worker.stack.redis import Redis
from modstream_worker.stack.sandbox import StackError
from modstream_worker.stack.service import Server, Service, free_port, running
from modstream_worker.stack.triton import Triton

__all__ = [
    "Broker",
    "Kafka",
    "Redis",
    "Server",
    "Service",
    "StackError",
    "Triton",
    "free_port",
    "running",
]
