"""What the clients do before any server has answered."""

import json
import socket
import subprocess
import sys
from contextlib import closing
from select import select

import pytest
from kafka import KafkaAdminClient

from modstream.errors import ScorerUnavailableError
from modstream_worker.kafka.clients import connect
from modstream_worker.scoring.redis_cache import RedisCache
from modstream_worker.scoring.triton_channel import TritonChannel
from modstream_worker.settings import KafkaSettings, RedisSettings, SettingsError, TritonSettings
from modstream_worker.stack.service import HOST
from modstream_worker.telemetry.health import Dependency

WAIT_FOR_TRITON = """
import sys
from modstream_worker.telemetry.logs import configure_logging
from modstream_worker.settings import TritonSettings
from modstream_worker.scoring.triton import TritonScorer

configure_logging("INFO")
from modstream_worker.telemetry.health import Dependency
TritonScorer(TritonSettings(url=sys.argv[1], tls=True), Dependency("model"))
"""


@pytest.fixture
def server():
    with socket.create_server((HOST, 0)) as silent:
        yield silent


def address(server):
    return "{}:{}".format(*server.getsockname())


def test_triton_is_called_directly_whatever_proxy_the_environment_names(server, monkeypatch):
    with socket.create_server((HOST, 0)) as proxy:
        for name in ("grpc_proxy", "no_grpc_proxy", "no_proxy"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("https_proxy", f"http://{address(proxy)}")
        with closing(TritonChannel(TritonSettings(url=address(server)))) as channel:
            with pytest.raises(ScorerUnavailableError):
                channel.infer(["你好"], seconds=0.2)
            assert select([server, proxy], [], [], 10)[0] == [server]


def test_a_failed_handshake_with_triton_is_logged_as_json(server, monkeypatch):
    monkeypatch.delenv("GRPC_VERBOSITY", raising=False)
    server.settimeout(30)
    command = [sys.executable, "-c", WAIT_FOR_TRITON, address(server)]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as client:
        try:
            with server.accept()[0] as connection:
                connection.sendall(b"this is not TLS")
                first_line = client.stderr.readline()
        finally:
            client.kill()
    assert "model is down" in json.loads(first_line)["message"]


@pytest.mark.parametrize(
    "files", [{"ca_file": __file__}, {"cert_file": __file__, "key_file": __file__}]
)
def test_a_file_that_is_no_certificate_is_named_and_not_taken_for_an_outage(server, files):
    at = address(server)
    kafka = KafkaSettings(bootstrap_servers=at, security_protocol="SSL", **files)
    with pytest.raises(SettingsError, match=r"KAFKA__\*: unusable"):
        connect(KafkaAdminClient, kafka)
    with pytest.raises(SettingsError, match=r"REDIS__\*: unusable"):
        RedisCache(RedisSettings(url=f"rediss://{at}", **files), Dependency("redis"))
    with pytest.raises(SettingsError, match=r"TRITON__\*: unusable"):
        TritonChannel(TritonSettings(url=at, tls=True, **files))
