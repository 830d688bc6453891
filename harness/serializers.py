"""A post in each of Schema Registry's formats, written by Confluent's own serializers."""

import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf.descriptor_pb2 import FieldDescriptorProto, FileDescriptorProto
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message_factory import GetMessageClass

FORMATS = ("avro", "protobuf", "json-schema")

Serializer = Callable[[Mapping[str, Any], SerializationContext], bytes]

_OPTIONS = {"subject.name.strategy.type": "TOPIC"}


def serializer(
    format: str, url: str, topic: str, texts: Sequence[str]
) -> Callable[[Mapping[str, Any]], bytes]:
    """For posts with an integer `id` and these text fields. It registers their schema."""
    build = {"avro": _avro, "protobuf": _protobuf, "json-schema": _json_schema}[format]
    write = build(SchemaRegistryClient({"url": url}), texts)
    context = SerializationContext(topic, MessageField.VALUE)
    return lambda post: write(post, context)


def _avro(client: SchemaRegistryClient, texts: Sequence[str]) -> Serializer:
    optional = [{"name": name, "type": ["null", "string"], "default": None} for name in texts]
    fields = [{"name": "id", "type": "long"}, *optional]
    schema = {"type": "record", "name": "Post", "fields": fields}
    return AvroSerializer(client, json.dumps(schema), conf=_OPTIONS)


def _json_schema(client: SchemaRegistryClient, texts: Sequence[str]) -> Serializer:
    properties = {"id": {"type": "integer"}} | {name: {"type": "string"} for name in texts}
    schema = {"title": "Post", "type": "object", "properties": properties}
    return JSONSerializer(json.dumps(schema), client, conf=_OPTIONS)


def _protobuf(client: SchemaRegistryClient, texts: Sequence[str]) -> Serializer:
    file = FileDescriptorProto(name="post.proto", package="forum", syntax="proto3")
    fields = file.message_type.add(name="Post").field
    types = {"id": "TYPE_INT64"} | dict.fromkeys(texts, "TYPE_STRING")
    for number, (name, kind) in enumerate(types.items(), start=1):
        fields.add(name=name, number=number, type=kind, label=FieldDescriptorProto.LABEL_OPTIONAL)
    pool = DescriptorPool()
    pool.Add(file)
    post = GetMessageClass(pool.FindMessageTypeByName("forum.Post"))
    write = ProtobufSerializer(post, client, _OPTIONS)
    return lambda values, context: write(post(**values), context)
