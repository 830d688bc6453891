"""Kafka to Kafka through Redis and Triton, all on this machine: `python -m benchmarks.stream FILE`.

The load generator runs on the same cores too.
"""

import argparse
import gc
import json
import time
from collections.abc import Iterator, Sequence
from itertools import count, cycle, islice
from pathlib import Path

import numpy as np

from benchmarks.measuring import print_table
from modstream.files import FileOptions, Record, read_records
from modstream_worker.kafka.topics import Message
from modstream_worker.stack import Kafka, Redis, Triton, running
from tests.rig import Rig, WorkerProcess, metric

PARTITIONS = 4
WARM_UP_RECORDS = 2000
CACHED_RECORDS = 200_000
SEND_EVERY_SECONDS = 0.01


def distinct_messages(texts: Sequence[str]) -> Iterator[Message]:
    """On each further pass a text gets one more trailing space: new to the cache alone."""
    for number, text in zip(count(), cycle(texts), strict=False):
        document = {"id": f"c{number}", "text": text + " " * (number // len(texts))}
        yield b"user-%d" % (number % 5000), json.dumps(document, ensure_ascii=False).encode(), []


def published(worker: WorkerProcess) -> float:
    return worker.metric("records_total")


def wait_for(worker: WorkerProcess, total: float) -> None:
    while published(worker) < total:
        time.sleep(0.5)  # a scrape costs the worker CPU time too


def span_seconds(rig: Rig, last: int) -> float:
    """From the first of the newest records' arrival to the last one's verdict."""
    sent, answered = (
        sorted(r.timestamp for r in rig.read(topic)) for topic in (rig.input, rig.output)
    )
    return (answered[-1] - sent[-last]) / 1000


def measure_rate(rig: Rig, worker: WorkerProcess, messages: list[Message]) -> float:
    total = published(worker) + len(messages)
    rig.write(messages)
    wait_for(worker, total)
    return len(messages) / span_seconds(rig, len(messages))


def measure_latency(
    rig: Rig, worker: WorkerProcess, messages: list[Message], rate: float
) -> list[float]:
    """Milliseconds from when each record was sent until the broker stored its verdict."""
    total, due, started = published(worker) + len(messages), {}, time.time()
    while (sent := len(due)) < len(messages):
        time.sleep(SEND_EVERY_SECONDS)
        now = time.time()
        some = messages[sent : int((now - started) * rate)]
        due |= {json.loads(value or b"")["id"]: now for _, value, _ in some}
        rig.write(some)
    wait_for(worker, total)
    stored = {json.loads(record.value)["id"]: record.timestamp for record in rig.read(rig.output)}
    return [stored[name] - 1000 * moment for name, moment in due.items()]


def measure_cached_rate(
    rig: Rig, worker: WorkerProcess, seen: list[Message], records: int
) -> float:
    def cpu_seconds() -> float:
        return metric(worker.port, "process_cpu_seconds_total")

    messages = list(islice(cycle(seen), records))
    total, scored, before = (
        published(worker) + records,
        worker.metric("scored_texts_total"),
        cpu_seconds(),
    )
    rig.write(messages)
    wait_for(worker, total)
    used = cpu_seconds() - before
    if worker.metric("scored_texts_total") != scored:
        raise RuntimeError("some texts were not cached")
    return records / used


def measure(texts: Sequence[str], records: int, seconds: float, delivery: str) -> list[list[str]]:
    fresh = distinct_messages(list(dict.fromkeys(text.rstrip() for text in texts)))
    kafka, redis, triton = Kafka(), Redis(), Triton()
    with (
        running(kafka, redis, triton),
        Rig(
            kafka,
            PARTITIONS,
            {"message.timestamp.type": "LogAppendTime"},
            kafka__delivery=delivery,
            triton__url=triton.address,
            redis__url=redis.url,
        ) as rig,
    ):
        worker = rig.worker().ready()
        gc.disable()  # a collection here would count as the worker's latency
        measure_latency(rig, worker, list(islice(fresh, WARM_UP_RECORDS)), WARM_UP_RECORDS / 5)
        backlog = list(islice(fresh, records))
        rate = measure_rate(rig, worker, backlog)
        rows = [["Distinct texts", f"{rate:,.0f} records/s"]]
        for load in (0.1, 0.3, 0.5):
            paced = list(islice(fresh, int(seconds * rate * load)))
            median, p99 = np.percentile(measure_latency(rig, worker, paced, rate * load), [50, 99])
            figure = f"median {median:.0f} ms, p99 {p99:.0f} ms"
            rows.append([f"Produce to verdict at {load:.0%} of that rate", figure])
        cached_rate = measure_cached_rate(rig, worker, backlog, CACHED_RECORDS)
        return [
            *rows,
            ["Every text cached", f"{cached_rate:,.0f} records per CPU-second of the worker"],
            ["The worker's peak memory", f"{worker.peak_megabytes():.0f} MB"],
        ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, help="real comments, in any format that classify reads")
    parser.add_argument("--records", type=int, default=20_000, help="for the rate")
    parser.add_argument("--seconds", type=float, default=10, help="for the latency")
    parser.add_argument("--delivery", default="at-least-once", help="or exactly-once")
    arguments = parser.parse_args()
    rows = read_records(arguments.file, FileOptions())
    texts = [row.text for row in rows if isinstance(row, Record)]
    figures = measure(texts, arguments.records, arguments.seconds, arguments.delivery)
    print_table([f"Kafka to Kafka, {arguments.delivery}", "Measured"], figures)


if __name__ == "__main__":
    main()
