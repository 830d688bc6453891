"""Eight maximal texts, which together take minutes, against one short one."""

import json
import signal
import subprocess
import sys
from contextlib import ExitStack, closing, contextmanager

import psutil
import pytest

from harness.http_server import HttpServer
from harness.waiting import eventually
from modstream.scoring import MAX_TEXT_CHARACTERS
from modstream_worker.http.server import DRAIN_SECONDS
from tests.deploy.support import DEPLOY

AT_ONCE = 8


@contextmanager
def maximal_texts_in_flight(server):
    with ExitStack() as clients:
        for number in range(AT_ONCE):
            body = json.dumps({"text": str(number).ljust(MAX_TEXT_CHARACTERS, "㍿")})
            clients.enter_context(closing(server.connect())).request("POST", "/v1/moderate", body)
        eventually(lambda: server.metric("batches_in_flight") == AT_ONCE)
        yield


def assert_others_are_served(server):
    for text in ("你就是个蠢货", "今天天气不错。" * 400):
        assert server.moderate(text=text, explain=True)["action"]
    assert server.status("/healthz") == server.status("/readyz") == 200
    assert server.metric("batches_in_flight") == AT_ONCE
    assert server.metric("model_device", device="cpu") == server.metric("model_device") == 1


def test_in_process_others_are_served_and_the_work_stops_when_its_clients_leave():
    with HttpServer(batch__in_flight=AT_ONCE) as server:
        with maximal_texts_in_flight(server):
            assert_others_are_served(server)
        eventually(lambda: server.metric("batches_in_flight") == 0)
        assert server.metric("verdicts_total") == 2


def test_through_triton_others_are_served_and_triton_drops_the_work_too(triton):
    [backend] = psutil.Process(triton.pid).children()

    def is_busy():
        return backend.cpu_percent(0.5) > 5

    with HttpServer(batch__in_flight=AT_ONCE, triton__url=triton.address) as server:
        with maximal_texts_in_flight(server):
            eventually(is_busy)
            assert_others_are_served(server)
            probe = [sys.executable, DEPLOY / "triton-probe.py", str(triton.http_port)]
            subprocess.run(probe, check=True, timeout=30)
        eventually(lambda: not is_busy(), 20)
        assert server.moderate(text="还在吗")["action"]


@pytest.mark.slow
def test_sigterm_ends_the_server_in_its_grace_period_though_the_clients_stay():
    with HttpServer(batch__in_flight=AT_ONCE) as server, maximal_texts_in_flight(server):
        server.send_signal(signal.SIGTERM)
        eventually(lambda: not server.alive(), DRAIN_SECONDS + 10)
        assert server.wait() == 0
