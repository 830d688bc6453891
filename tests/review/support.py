"""Verdicts as workers write them, and a real `modstream review` process."""

import json
import urllib.request
from types import SimpleNamespace

from harness.rig import MODSTREAM, variables
from harness.waiting import eventually
from modstream_worker.review.arrivals import read_arrival, store
from modstream_worker.review.categories import BUNDLED
from modstream_worker.review.queue import QueueQuery
from modstream_worker.review.tables import now_ms
from modstream_worker.stack.sandbox import Sandbox
from modstream_worker.stack.service import HOST, free_port

START = now_ms() - 3_600_000
_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def verdict(number, action="review", categories=("ads",), *, topic="texts", **fields):
    reasons = [
        {"kind": "model", "category": name, "action": action, "score": 0.7, "threshold": 0.5}
        for name in categories
        if action != "pass"
    ]
    return {
        "id": number,
        "action": action,
        "reasons": reasons,
        "scores": dict.fromkeys(BUNDLED, 0.1),
        "hits": [],
        "source": {"topic": topic, "partition": 0, "offset": number},
    } | fields


def arrival(number, *arguments, text=..., share=0, time=None, record_time=1, **fields):
    """As it reaches the tables, or None if the console does not want it."""
    value = json.dumps(verdict(number, *arguments, **fields)).encode()
    record = SimpleNamespace(value=value, key=b"key", timestamp=time or START + number)
    if found := read_arrival(record, share):
        found.text = f"text {number}" if text is ... else text
        found.record_time, found.missing = (None, "gone") if text is None else (record_time, None)
    return found


def add(database, *arrivals):
    store(database, list(filter(None, arrivals)))


def waiting(queue, reviewer="ann", **wanted):
    """Each waiting item under its post's id, in the queue's order."""
    return {each["verdict"]["id"]: each for each in queue.take(reviewer, QueueQuery(**wanted))}


def download(url, body=None):
    data, headers = body and json.dumps(body).encode(), {"Content-Type": "application/json"}
    with _DIRECT.open(urllib.request.Request(url, data, headers), timeout=60) as response:
        return response.read()


class Console(Sandbox):
    """Keyword arguments are settings. `start` runs it, always on the same port."""

    def __init__(self, rig, database_url=None, **settings):
        super().__init__("review")
        self.port = free_port()
        self.url = f"http://{HOST}:{self.port}"
        self._environment = rig.environment | variables(
            kafka__decisions_topic=rig.decisions,
            kafka__session_timeout_seconds=3,
            review__database_url=database_url or f"sqlite:///{self.folder / 'review.db'}",
            **{"review__sample_share": 0} | settings,
        )

    def start(self):
        self.spawn([*MODSTREAM, "review", "--port", str(self.port)], self._environment)
        eventually(lambda: '"serving"' in self.log_text() or not self.alive(), 120)
        assert self.alive(), self.log_text()
        return self

    def ask(self, path, body=None):
        return json.loads(download(self.url + path, body))

    def wait_for(self, count):
        eventually(lambda: self.ask("/v1/backlog")["waiting"] == count, 120)


def start_console(rig, *arguments, **settings):
    """Also gives the rig a topic for decisions."""
    rig.decisions = f"{rig.name}.decisions"
    rig.kafka.create_topics(rig.decisions)
    return rig.enter_context(Console(rig, *arguments, **settings)).start()


def publish(rig, verdicts, topic=None, key=None):
    for each in verdicts:
        rig.producer.send(topic or rig.output, json.dumps(each).encode(), key)
    rig.producer.flush(60)


def decisions(rig):
    return [json.loads(record.value) for record in rig.read(rig.decisions)]
