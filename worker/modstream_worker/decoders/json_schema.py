"""JSON in Schema Registry's wire format."""

from functools import cached_property

from confluent_kafka.schema_registry.json_schema import JSONDeserializer
from confluent_kafka.serialization import SerializationContext

from modstream.json_codec import from_json
from modstream_worker.decoders.registry import DESERIALIZER_OPTIONS, RegistryReader


class Reader(RegistryReader):
    @cached_property
    def _deserializer(self) -> JSONDeserializer:
        # Breaking a schema's limits must not spare a text from moderation.
        options = DESERIALIZER_OPTIONS | {"validate": False}
        return JSONDeserializer(
            None, schema_registry_client=self._client, conf=options, json_decode=from_json
        )

    def _deserialize(self, value: bytes, context: SerializationContext) -> object:
        return self._deserializer(value, context)
