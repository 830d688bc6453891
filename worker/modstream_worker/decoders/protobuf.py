"""Protobuf in Schema Registry's wire format. Message classes are built from the registry."""

import re
from functools import cached_property
from typing import Any

from confluent_kafka.schema_registry import dual_schema_id_deserializer, topic_subject_name_strategy
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer
from confluent_kafka.schema_registry.serde import SchemaId
from confluent_kafka.serialization import SerializationContext
from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.empty_pb2 import Empty
from google.protobuf.json_format import MessageToDict
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass

from modstream.failure import Cause
from modstream.item import ItemError
from modstream_worker.decoders.registry import DESERIALIZER_OPTIONS, RegistryReader


class Reader(RegistryReader):
    @cached_property
    def _deserializers(self) -> dict[tuple[object, ...], ProtobufDeserializer]:
        """One for each message type met so far: Confluent's is tied to a class."""
        return {}

    def _deserialize(self, value: bytes, context: SerializationContext) -> object:
        named = SchemaId("PROTOBUF")
        dual_schema_id_deserializer(value, context, named)
        key = (context.topic, named.id, named.guid, *(named.message_indexes or ()))
        if key not in self._deserializers:
            self._deserializers[key] = self._deserializer_for(named, context)
        return _document(self._deserializers[key](value, context))

    def _deserializer_for(
        self, named: SchemaId, context: SerializationContext
    ) -> ProtobufDeserializer:
        # The library builds the writer's descriptor, but offers no public way to it.
        resolver = ProtobufDeserializer(Empty, DESERIALIZER_OPTIONS, self._client)
        subject = topic_subject_name_strategy(context, None)
        schema = resolver._get_writer_schema(named, subject, fmt="serialized")
        if not re.fullmatch(r"[A-Za-z0-9+/=]+", schema.schema_str or ""):
            error = "the registry does not give its schema as a serialized Protobuf descriptor"
            raise ItemError(Cause.UNKNOWN_SCHEMA, error)
        file, pool = resolver._get_parsed_schema(schema)
        written = resolver._get_message_desc(
            pool, pool.FindFileByName(file.name), named.message_indexes
        )
        # Given a client, it repeats those steps for each record. Only a schema's rules need that.
        client = self._client if schema.rule_set else None
        return ProtobufDeserializer(GetMessageClass(written), DESERIALIZER_OPTIONS, client)


def _document(message: Message) -> object:
    """Unlike Protobuf's own JSON, this keeps 64-bit ids as numbers and never makes bytes a text."""
    if message.DESCRIPTOR.file.package == "google.protobuf":  # times, wrappers and structs
        return MessageToDict(message)
    return {
        field.name: _field(field, getattr(message, field.name))
        for field in message.DESCRIPTOR.fields
        if not field.has_presence or message.HasField(field.name)
    }


def _field(field: FieldDescriptor, value: Any) -> object:
    if not field.is_repeated:
        return _element(field, value)
    if field.message_type and field.message_type.GetOptions().map_entry:
        values = field.message_type.fields_by_name["value"]
        return {str(key): _element(values, each) for key, each in value.items()}
    return [_element(field, each) for each in value]


def _element(field: FieldDescriptor, value: Any) -> object:
    if field.message_type:
        return _document(value)
    if field.enum_type and value in field.enum_type.values_by_number:
        return field.enum_type.values_by_number[value].name
    return value
