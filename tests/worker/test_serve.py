import json
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

from harness.http_server import HttpServer
from harness.waiting import eventually


@pytest.fixture
def policy(tmp_path):
    path = tmp_path / "policy.toml"
    path.write_text('deny = ["加薇信"]', encoding="utf-8")
    return path


def test_a_policy_edit_reaches_a_cached_text_under_load_and_a_broken_one_does_not(policy):
    text, stop = "周末一起去爬山吧", Event()

    def load(server):
        while not stop.is_set():
            server.moderate(texts=[f"第{time.monotonic_ns()}条评论{n}" for n in range(20)])

    with HttpServer("--policy", policy) as server, ThreadPoolExecutor() as pool:
        clients = [pool.submit(load, server) for _ in range(2)]
        try:
            assert server.moderate(text=text)["hits"] == []
            policy.write_text('deny = ["爬山"]', encoding="utf-8")
            eventually(lambda: server.moderate(text=text)["action"] == "block", seconds=5)
            policy.write_text('deny = []\nblock_at = "high"')
            eventually(lambda: server.metric("policy_broken"), seconds=5)
            assert server.moderate(text=text)["action"] == "block"
            assert "line 2" in server.log_text()
        finally:
            stop.set()
        for client in clients:
            client.result()


def test_sigterm_lets_a_request_finish_and_logs_hold_no_text_or_key():
    with HttpServer(log_level="DEBUG") as server:
        with socket.create_connection(("127.0.0.1", server.port)) as malformed:
            malformed.sendall(b"POST /v1/moderate HTTP/1.1\r\nAuthorization Bearer private\r\n\r\n")
            assert b" 400 " in malformed.recv(100)
        connection = server.connect()
        texts = [f"private {number} " + "很长的帖子" * 30 for number in range(500)]
        connection.request("POST", "/v1/moderate", json.dumps({"texts": texts}))
        started = "batches_in_flight", "verdicts_total"
        eventually(lambda: any(map(server.metric, started)))
        server.send_signal(signal.SIGTERM)
        assert len(json.load(connection.getresponse())["results"]) == len(texts)
        assert server.wait() == 0
        assert "private" not in server.log_text()
