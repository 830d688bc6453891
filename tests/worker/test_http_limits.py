"""Clients that hold on to connections and bytes, against a real server."""

import asyncio
import select
import socket
from contextlib import ExitStack, suppress

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from harness.http_server import HttpServer
from harness.waiting import eventually
from modstream_worker.http import limits
from modstream_worker.http.schema import MAX_BODY_BYTES

OPEN_FILES = 512


def head(length):
    return f"POST /v1/moderate HTTP/1.1\r\nHost: x\r\nContent-Length: {length}\r\n\r\n".encode()


@pytest.fixture(scope="module")
def server():
    with HttpServer(open_files=OPEN_FILES) as running:
        yield running


@pytest.fixture
def connect():
    with ExitStack() as clients:

        def connect(server, message=b""):
            client = clients.enter_context(socket.create_connection(("127.0.0.1", server.port), 30))
            with suppress(ConnectionError):
                client.sendall(message)
            return client

        yield connect


@pytest.mark.parametrize("message", [b"", b"POST /v1/mod", head(100) + b"{"])
def test_more_stalled_connections_than_open_files_stop_nobody(server, connect, message):
    for _ in range(OPEN_FILES + 50):
        connect(server, message)
    assert server.status("/healthz") == 200
    assert server.moderate(text="你好")["action"] == "pass"
    assert "open files" not in server.log_text()


def test_stalled_uploads_share_a_budget_that_small_requests_do_not_need(server, connect):
    fitting = limits.SHARED_BODY_BYTES // MAX_BODY_BYTES
    upload = head(MAX_BODY_BYTES) + b" " * (MAX_BODY_BYTES - 1)
    clients = [connect(server, upload) for _ in range(fitting + 4)]

    def refused():
        return select.select(clients, [], [], 0)[0]

    eventually(lambda: len(refused()) >= 4)
    assert all(b" 429 " in client.recv(100) for client in refused())
    assert server.moderate(text="你好")["action"] == "pass"
    for client in clients:
        client.close()
    assert server.status("/healthz") == 200
    assert server.moderate(text="你好", padding="x" * (MAX_BODY_BYTES - 100))["action"] == "pass"


def test_a_flood_of_malformed_requests_writes_few_lines(server, connect):
    for _ in range(100):
        assert b" 400 " in connect(server, b"GET / HTTP/1.1\r\nno colon\r\n\r\n").recv(100)
    assert 0 < server.log_text().count("Error handling request") <= 40


def test_a_connection_that_sends_no_request_is_closed(connect):
    with HttpServer(http__idle_seconds=0.5) as server:
        assert connect(server).recv(1) == connect(server, b"GET /").recv(1) == b""


def test_a_body_or_an_answer_that_takes_too_long_is_given_up(monkeypatch):
    monkeypatch.setattr(limits, "TRANSFER_SECONDS", 0.2)
    answer_bytes = 50 << 20

    async def answer(request):
        await limits.read_body(request, 100)
        return web.Response(body=bytes(answer_bytes))

    async def received(server, message):
        reader, writer = await asyncio.open_connection(server.host, server.port)
        writer.write(message)
        start = await reader.read(100)
        async with asyncio.timeout(30):
            while b" 200 " in start and server.runner.server.connections:
                await asyncio.sleep(0.05)
        writer.close()
        return start

    async def run():
        app = limits.bounded_app()
        app.router.add_post("/v1/moderate", answer)
        async with TestServer(app) as server:
            assert b" 200 " in await received(server, head(0))
            assert b" 408 " in await received(server, head(10))

    asyncio.run(run())
