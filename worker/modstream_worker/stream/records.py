"""An input record's place, key and age."""

import time
from collections.abc import Sequence

import numpy as np
from kafka.consumer.fetcher import ConsumerRecord
from numpy.typing import NDArray

from modstream.verdict import Source
from modstream_worker.kafka.topics import Topic


def position(record: ConsumerRecord) -> str:
    """Stands in for a missing id, and is the same whenever the record is read."""
    return f"{record.topic}:{record.partition}:{record.offset}"


def source(record: ConsumerRecord) -> Source:
    return Source(record.topic, record.partition, record.offset)


def key_for(record: ConsumerRecord, topic: Topic) -> bytes | None:
    """The record's key. A compacted topic refuses records without one."""
    return position(record).encode() if record.key is None and topic.needs_keys else record.key


def ages(records: Sequence[ConsumerRecord]) -> NDArray[np.float64]:
    """Seconds since each record's timestamp; 0 if it has none, or one in the future."""
    seconds = np.array([record.timestamp for record in records]) / 1000
    return np.where(seconds < 0, 0, np.maximum(time.time() - seconds, 0))
