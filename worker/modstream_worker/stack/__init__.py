"""Real Kafka, Redis and Triton servers on loopback, without Docker."""

from modstream_worker.stack.kafka import Kafka
from modstream_worker.stack.redis import Redis
from modstream_worker.stack.sandbox import StackError
from modstream_worker.stack.service import Service, free_port, running
from modstream_worker.stack.triton import Triton

__all__ = ["Kafka", "Redis", "Service", "StackError", "Triton", "free_port", "running"]
