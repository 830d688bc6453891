"""What each format costs the whole worker. Every text is cached, so the model plays no part."""

from collections.abc import Callable, Mapping, Sequence
from itertools import cycle, islice
from pathlib import Path
from typing import Any

from benchmarks.measuring import PROGRAM, cpu_seconds, print_table
from benchmarks.stream import send_and_wait
from benchmarks.texts import distinct
from harness import serializers
from harness.rig import Rig, WorkerProcess
from modstream.json_codec import to_json
from modstream_worker.kafka.topics import Message
from modstream_worker.stack import Kafka, Redis, running
from modstream_worker.stack.registry import Registry

DISTINCT_TEXTS = 2000
RECORDS = 100_000

Writer = Callable[[Mapping[str, Any]], bytes]

_PLAIN: dict[str, Writer] = {
    "json": to_json,
    "text": lambda post: post["text"].encode(),
    "debezium": lambda post: to_json({"op": "c", "before": None, "after": post}),
}
FORMATS = (*_PLAIN, *serializers.FORMATS)


def writer_and_settings(
    format: str, registry: Registry, topic: str, fields: Sequence[str]
) -> tuple[Writer, dict[str, str]]:
    """How to write a post in `format`, and the settings with which a worker reads it."""
    settings = {"input__envelope" if format == "debezium" else "input__format": format}
    if format in _PLAIN:
        return _PLAIN[format], settings
    write = serializers.serializer(format, registry.url, topic, fields)
    return write, settings | {"input__registry__url": registry.url}


def cached_rate(rig: Rig, worker: WorkerProcess, seen: Sequence[Message]) -> float:
    """Records per CPU-second of the worker."""
    scored, before = worker.metric("scored_texts_total"), cpu_seconds(worker.pid)
    send_and_wait(rig, list(islice(cycle(seen), RECORDS)))
    used = cpu_seconds(worker.pid) - before
    if worker.metric("scored_texts_total") != scored:
        raise RuntimeError("some texts were not cached")
    return RECORDS / used


def report(texts: Sequence[str], release: Path | None) -> None:
    posts = [{"id": n, "text": text} for n, text in enumerate(distinct(texts)[:DISTINCT_TEXTS])]
    servers = kafka, redis, registry = Kafka(), Redis(), Registry()

    def row(name: str, format: str, program: Path) -> list[str]:
        with Rig(kafka, redis__url=redis.url) as rig:
            write, settings = writer_and_settings(format, registry, rig.input, ["text"])
            messages = [(b"user-%d" % post["id"], write(post), []) for post in posts]
            worker = rig.worker([program], **settings).ready()
            send_and_wait(rig, messages)
            return [name, f"{cached_rate(rig, worker, messages):,.0f}"]

    cases = [(format, format, PROGRAM) for format in FORMATS]
    cases += [("json, previous release", "json", release)] if release else []
    with running(*servers):
        print_table(["Format", "Cached records per CPU-second"], (row(*case) for case in cases))
