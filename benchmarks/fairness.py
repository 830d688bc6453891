"""What greedy clients cost the others.

Each case gets a new server. While it is loaded, another client sends short texts and probes.
"""

import resource
import signal
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from http.client import HTTPConnection
from statistics import median

from benchmarks.measuring import PROGRAM, peak_memory, print_table, timed
from modstream.json_codec import to_json
from modstream.scoring import MAX_TEXT_CHARACTERS
from modstream_worker.stack import Triton
from modstream_worker.stack.sandbox import Sandbox
from modstream_worker.stack.service import HOST, free_port

MODERATE, INFER = "/v1/moderate", "/v2/models/modstream/infer"
OPEN_FILES = 1024
CASE_SECONDS = 4


def maximal(number: int) -> str:
    """The costliest text: each character folds to four."""
    return f"{number:03}".ljust(MAX_TEXT_CHARACTERS, "㍿")


def for_triton(text: str) -> object:
    return {"inputs": [{"name": "text", "datatype": "BYTES", "shape": [1, 1], "data": [text]}]}


def post(path: str, document: object) -> bytes:
    body = to_json(document)
    return f"POST {path} HTTP/1.1\r\nHost: x\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body


def ask(port: int, path: str, document: object = None) -> None:
    with closing(HTTPConnection(HOST, port, timeout=30)) as connection:
        connection.request("POST" if document else "GET", path, document and to_json(document))
        if (status := connection.getresponse().status) != 200:
            raise SystemExit(f"{path} answered {status}")


@contextmanager
def clients(port: int, messages: list[bytes]) -> Iterator[None]:
    """Each sends its message, and keeps its connection open."""
    with ExitStack() as stack:
        for message in messages:
            connection = stack.enter_context(socket.create_connection((HOST, port), 30))
            with suppress(ConnectionError):
                connection.sendall(message)
        yield


def waits(seconds: float, short: Callable[[str], None]) -> list[str]:
    """The median and the longest, for texts of one window and of three."""
    found, end = [], time.monotonic() + seconds
    while time.monotonic() < end or not found:
        text = f"{len(found)}楼" + "今天天气不错" * (60 if len(found) % 2 else 1)
        found.append(timed(short, text)[1] * 1e3)
        time.sleep(0.05)
    return [f"{median(found):.0f} ms", f"{max(found):.0f} ms"]


def http_case(messages: list[bytes], seconds: float, triton_url: str = "") -> list[str]:
    port = free_port()
    command = f'ulimit -n {OPEN_FILES}; exec "$0" serve --port {port}'
    settings = {"MODSTREAM_METRICS__PORT": "0", "MODSTREAM_TRITON__URL": triton_url}

    def short(text: str) -> None:
        ask(port, MODERATE, {"text": text})
        ask(port, "/healthz")

    with Sandbox("serve") as server:
        server.spawn(["sh", "-c", command, PROGRAM], settings)
        while str(port) not in server.log_text():
            if not server.alive():
                raise server.failure("did not start")
            time.sleep(0.05)
        with clients(port, messages):
            figures = [*waits(seconds, short), peak_memory(server.pid)]
        server.send_signal(signal.SIGTERM)
        return [*figures, f"{timed(server.wait)[1]:.1f} s"]


def rows(seconds: float) -> Iterator[list[str]]:
    eight = [post(MODERATE, {"text": maximal(number)}) for number in range(8)]
    cases = {
        "8 maximal texts": eight,
        "4 requests of 6 maximal texts": [
            post(MODERATE, {"texts": [maximal(6 * request + n) for n in range(6)]})
            for request in range(4)
        ],
        "1,100 idle connections": [b""] * 1100,
        "200 stalled uploads of 4 MB": [post(MODERATE, "x" * 4_000_000)[:-1]] * 200,
    }
    for name, messages in cases.items():
        yield [f"HTTP: {name}", *http_case(messages, seconds)]
    with Triton() as triton:
        yield ["HTTP through Triton: 8 maximal texts", *http_case(eight, seconds, triton.address)]
        port = triton.http_port
        with clients(port, [post(INFER, for_triton(maximal(number))) for number in range(8)]):
            figures = waits(seconds, lambda text: ask(port, INFER, for_triton(text)))
        yield ["Triton: 8 maximal texts", *figures, "", ""]


def report() -> None:
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 4 * OPEN_FILES), most))
    header = ["Load", "Short text, median", "Longest", "Peak memory", "Exit once clients leave"]
    print_table(header, rows(CASE_SECONDS))
