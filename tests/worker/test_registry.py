"""Logins, TLS, odd answers and odd types, against a stand-in that serves one schema."""

import base64
import io
import json
import ssl
import threading
import uuid
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import fastavro
import pytest
import trustme
from google.protobuf import text_format, wrappers_pb2
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message_factory import GetMessageClass
from pydantic import ValidationError

from modstream import Item
from modstream.errors import ScorerUnavailableError
from modstream.failure import Cause
from modstream_worker.decoders import Decoder
from modstream_worker.settings import InputSettings, SettingsError
from modstream_worker.stack.service import HOST
from tests.records import record

FRAME = b"\0\0\0\0\1"
POST = record(FRAME + b'{"id": 1, "text": "hi"}')
JSON_SCHEMA = {"schemaType": "JSON", "schema": '{"properties": {"text": {"maxLength": 1}}}'}
PROTO = """
name: "post.proto" syntax: "proto3" dependency: "google/protobuf/wrappers.proto"
message_type { name: "Block" field { name: "text" number: 1 type: TYPE_STRING } }
message_type {
  name: "Post"
  field { name: "title" number: 1 type_name: ".google.protobuf.StringValue" }
  field { name: "blocks" number: 2 type_name: ".Block" label: LABEL_REPEATED }
  field { name: "surface" number: 3 type_name: ".Surface" }
  field { name: "by_language" number: 4 type_name: ".Post.ByLanguageEntry" label: LABEL_REPEATED }
  field { name: "raw" number: 5 type: TYPE_BYTES }
  nested_type {
    name: "ByLanguageEntry" options { map_entry: true }
    field { name: "key" number: 1 type: TYPE_STRING }
    field { name: "value" number: 2 type: TYPE_STRING }
  }
}
enum_type { name: "Surface" value { name: "COMMENT" number: 0 } }
"""


class Answer(BaseHTTPRequestHandler):
    def do_GET(self):
        status, body = self.server.answer
        if self.headers["Authorization"] != self.server.login:
            status, body = 401, {"error_code": 401}
        self.send_response(status)
        self.end_headers()
        self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def serve():
    with ExitStack() as stack:

        def start(body, status=200, login=None, tls=None):
            server = stack.enter_context(ThreadingHTTPServer((HOST, 0), Answer))
            server.answer, server.login = (status, body), login
            if tls:
                server.socket = tls.wrap_socket(server.socket, server_side=True)
            threading.Thread(target=server.serve_forever, args=[0.01]).start()
            stack.callback(server.shutdown)
            return {"url": f"http{'s' * bool(tls)}://{HOST}:{server.server_port}"}

        yield start


def decoder(registry, format="json-schema", **options):
    return Decoder(InputSettings(format=format, registry=registry, **options))


def test_a_login_and_mutual_tls_work_and_each_refusal_names_its_setting(serve, tmp_path):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert(HOST).configure_cert(tls)
    authority.configure_trust(tls)
    tls.verify_mode = ssl.CERT_REQUIRED
    ca, client = tmp_path / "ca.pem", tmp_path / "client.pem"
    authority.cert_pem.write_to_path(ca)
    authority.issue_cert("worker").private_key_and_cert_chain_pem.write_to_path(client)
    login = "Basic " + base64.b64encode(b"worker:se:cret").decode()
    registry = serve(JSON_SCHEMA, login=login, tls=tls) | {"username": "worker"}
    registry |= {"password": "se:cret", "ca_file": ca, "cert_file": client, "key_file": client}

    assert decoder(registry).decode(POST) == Item("hi", 1)  # though it breaks its schema's limit
    with pytest.raises(SettingsError, match="REGISTRY__PASSWORD: the registry refused the login"):
        decoder(registry | {"password": "mistyped"})
    with pytest.raises(SettingsError, match="REGISTRY__CA_FILE: the registry is not trusted"):
        decoder(registry | {"ca_file": None})
    with pytest.raises(SettingsError, match=r"REGISTRY__\*: unusable"):
        decoder(registry | {"ca_file": __file__})


@pytest.mark.parametrize(
    ("status", "body"),
    [(500, {}), (429, {}), (403, {}), (404, {"error_code": 404}), (200, b"<html>"), (200, {})],
)
def test_only_the_registrys_own_word_that_a_schema_is_missing_blames_the_record(
    serve, status, body
):
    with pytest.raises(ScorerUnavailableError):
        decoder(serve(body, status)).decode(POST)
    assert decoder(serve({"error_code": 40403}, 404)).decode(POST).cause == Cause.UNKNOWN_SCHEMA


@pytest.mark.parametrize(
    "settings",
    [
        {"format": "avro"},
        {"registry": {"url": "http://registry"}},
        {"format": "avro", "registry": {"url": "https://worker:secret@registry"}},
        {"format": "avro", "registry": {"url": "http://registry", "ca_file": __file__}},
        {"format": "text", "envelope": "debezium"},
        {"text_field": "title,,body"},
        {"id_field": "ids.*"},
    ],
)
def test_settings_that_cannot_work_are_refused(settings):
    with pytest.raises(ValidationError):
        InputSettings(**settings)


def test_an_encrypted_field_is_not_moderated_as_if_it_were_the_text(serve):
    rule = {"name": "hide", "kind": "TRANSFORM", "mode": "WRITEREAD", "type": "ENCRYPT"}
    registry = serve(JSON_SCHEMA | {"ruleSet": {"domainRules": [rule]}})
    assert decoder(registry).decode(POST).cause == Cause.UNDECODABLE


def test_a_schema_can_be_named_in_a_header(serve):
    header = ("__value_schema_id", b"\1" + uuid.uuid4().bytes)
    post = record(b'{"id": 1, "text": "hi"}', headers=[header])
    assert decoder(serve(JSON_SCHEMA)).decode(post) == Item("hi", 1)


def test_avros_uuids_are_ids_and_its_bytes_are_no_text(serve):
    types = {"id": {"type": "string", "logicalType": "uuid"}, "text": "string", "raw": "bytes"}
    fields = [{"name": name, "type": kind} for name, kind in types.items()]
    schema, value, id = (
        {"type": "record", "name": "P", "fields": fields},
        io.BytesIO(),
        uuid.uuid4(),
    )
    fastavro.schemaless_writer(value, schema, {"id": id, "text": "hi", "raw": b"hi"})
    registry, post = serve({"schema": json.dumps(schema)}), record(FRAME + value.getvalue())
    assert decoder(registry, "avro").decode(post) == Item("hi", str(id))
    assert decoder(registry, "avro", text_field="raw").decode(post).cause == Cause.WRONG_TYPE


def test_protobufs_lists_maps_enums_and_wrappers_read_as_json_would(serve):
    file, pool = text_format.Parse(PROTO, FileDescriptorProto()), DescriptorPool()
    pool.AddSerializedFile(wrappers_pb2.DESCRIPTOR.serialized_pb)
    pool.Add(file)
    message = GetMessageClass(pool.FindMessageTypeByName("Post"))(
        title={"value": "a"}, blocks=[{"text": "b"}], by_language={"zh": "c"}, raw=b"d"
    )
    post = record(FRAME + b"\2\2" + message.SerializeToString())  # the file's second message
    schema = base64.b64encode(file.SerializeToString()).decode()
    registry = serve({"schemaType": "PROTOBUF", "schema": schema})

    item = decoder(registry, "protobuf", text_field="title,blocks.*.text,by_language.zh").decode(
        post
    )
    assert item.text == {"title": "a", "blocks.0.text": "b", "by_language.zh": "c"}
    assert item.surface == "COMMENT"
    assert decoder(registry, "protobuf", text_field="raw").decode(post).cause == Cause.WRONG_TYPE
    as_source = serve({"schemaType": "PROTOBUF", "schema": 'syntax = "proto3";'})
    assert "serialized Protobuf descriptor" in decoder(as_source, "protobuf").decode(post).error
