"""What a topic accepts, asked of the broker so that no record is ever refused for its size."""

import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from kafka import KafkaAdminClient, errors
from kafka.admin import ConfigResource, ConfigResourceType

from modstream_worker.kafka.clients import connect, reporting_kafka_errors
from modstream_worker.settings import KafkaSettings, SettingsError
from modstream_worker.telemetry.health import Dependency

Headers = list[tuple[str, bytes | None]]
Message = tuple[bytes | None, bytes | None, Headers]  # key, value, headers

_RECORD_OVERHEAD_BYTES = 128  # its batch's header, and its own lengths and deltas
_HEADER_OVERHEAD_BYTES = 10


class MissingTopicError(SettingsError):
    pass


@dataclass(frozen=True)
class Topic:
    name: str
    partitions: int
    max_bytes: int
    needs_keys: bool = False
    may_compact: bool = False  # also true if its configuration cannot be read

    def fits(self, message: Message) -> bool:
        key, value, headers = message
        size = _RECORD_OVERHEAD_BYTES + len(key or b"") + len(value or b"")
        for name, content in headers:
            size += _HEADER_OVERHEAD_BYTES + len(name.encode()) + len(content or b"")
        return size <= self.max_bytes


def describe_topics(settings: KafkaSettings, names: Collection[str]) -> dict[str, Topic]:
    """Raises `MissingTopicError`."""
    with connect(KafkaAdminClient, settings) as admin:
        partitions = {each["name"]: _count(each) for each in admin.describe_topics(sorted(names))}
        if missing := [name for name, count in sorted(partitions.items()) if not count]:
            raise MissingTopicError(
                f"Kafka at {settings.bootstrap_servers} has no topic {', '.join(missing)}; "
                "create it, or correct MODSTREAM_KAFKA__*_TOPIC"
            )
        resources = [ConfigResource(ConfigResourceType.TOPIC, name) for name in names]
        configs = admin.describe_configs(resources, config_filter="all")["topic"]
    topics = {}
    for name in names:
        # Empty when the login may not read configurations.
        config = {key: entry["value"] for key, entry in configs[name].items()}
        limit = int(config.get("max.message.bytes", settings.max_message_bytes))
        compacted = "compact" in config.get("cleanup.policy", "")
        max_bytes = min(limit, settings.max_message_bytes)
        topics[name] = Topic(name, partitions[name], max_bytes, compacted, compacted or not config)
    return topics


def wait_for_topics(
    settings: KafkaSettings, names: Collection[str], health: Dependency | None = None
) -> dict[str, Topic]:
    """For start-up: gives Kafka time to come up, then fails with one line that names the cause."""
    deadline = time.monotonic() + settings.connect_timeout_seconds
    with reporting_kafka_errors(settings):
        while True:
            try:
                return describe_topics(settings, names)
            except errors.RetriableError as error:
                if time.monotonic() > deadline:
                    raise
                if health:
                    health.failed(error)


def _count(description: Mapping[str, Any]) -> int:
    error = errors.for_code(description["error_code"])
    if error not in (errors.NoError, errors.UnknownTopicOrPartitionError):
        raise error(description["name"])
    return len(description["partitions"])
