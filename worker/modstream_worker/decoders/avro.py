"""Avro in Schema Registry's wire format. Each record is read with its writer's schema."""

from functools import cached_property

from confluent_kafka.schema_registry.avro import AvroDeserializer
from confluent_kafka.serialization import SerializationContext
from msgspec import to_builtins

from modstream_worker.decoders.registry import DESERIALIZER_OPTIONS, RegistryReader


class Reader(RegistryReader):
    @cached_property
    def _deserializer(self) -> AvroDeserializer:
        return AvroDeserializer(self._client, conf=DESERIALIZER_OPTIONS)

    def _deserialize(self, value: bytes, context: SerializationContext) -> object:
        # UUIDs, decimals and times become strings. Bytes must not, or base64 would pass as text.
        return to_builtins(self._deserializer(value, context), builtin_types=[bytes])
