"""Kafka to Kafka through Redis and Triton. They and the load generator share the same cores."""

import gc
import time
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from benchmarks.measuring import PROGRAM, peak_memory, print_table
from benchmarks.speed import classify_rates
from benchmarks.texts import never_cached, read_texts
from harness.rig import Rig
from modstream.json_codec import from_json, to_json
from modstream_worker.kafka.topics import Message
from modstream_worker.stack import Kafka, Redis, Triton, running

PARTITIONS = 4
WARM_UP_RECORDS = 20_000
BACKLOG_RECORDS = 40_000
PACED_RATE, PACED_SECONDS, PACED_RUNS = 450, 15, 3
SEND_EVERY_SECONDS = 0.01


def distinct_messages(texts: Sequence[str]) -> Iterator[Message]:
    for number, text in enumerate(never_cached(texts)):
        yield b"user-%d" % (number % 5000), to_json({"id": number, "text": text}), []


def send_and_wait(rig: Rig, messages: Sequence[Message], rate: float | None = None) -> list[float]:
    """Sends all at once or at `rate`, and waits for the verdicts. Gives when each was sent."""
    sent, started = list[float](), time.time()
    while len(sent) < len(messages):
        time.sleep(SEND_EVERY_SECONDS)
        now = time.time()
        due = messages[len(sent) : int((now - started) * rate) if rate else None]
        sent += [now] * len(due)
        rig.write(due)
    while rig.lag():
        time.sleep(0.25)  # seldom, since asking takes CPU time from what is measured
    return sent


def stored_at(rig: Rig) -> dict[int, float]:
    """By id, when the broker stored the verdict."""
    return {from_json(each.value)["id"]: each.timestamp / 1000 for each in rig.read(rig.output)}


def report(posts: Path) -> None:
    [classify_rate] = classify_rates([[PROGRAM]], posts)
    fresh = distinct_messages(read_texts(posts))
    kafka, redis, triton = Kafka(), Redis(), Triton()
    output = {"message.timestamp.type": "LogAppendTime"}
    with (
        running(kafka, redis, triton),
        Rig(kafka, PARTITIONS, output, triton__url=triton.address, redis__url=redis.url) as rig,
    ):
        worker = rig.worker().ready()
        sizes = WARM_UP_RECORDS, BACKLOG_RECORDS, *[PACED_RATE * PACED_SECONDS] * PACED_RUNS
        warm_up, backlog, *paced = (list(islice(fresh, size)) for size in sizes)
        gc.freeze()  # or a long collection here would count as the worker's latency
        send_and_wait(rig, warm_up[2 * PACED_RATE :])
        send_and_wait(rig, warm_up[: 2 * PACED_RATE], PACED_RATE)
        sent = [send_and_wait(rig, backlog), *(send_and_wait(rig, m, PACED_RATE) for m in paced)]
        stored = stored_at(rig)
        waits = [
            np.array([stored[from_json(value)["id"]] for _, value, _ in messages]) - moments
            for messages, moments in zip([backlog, *paced], sent, strict=True)
        ]
        rate = len(backlog) / waits[0].max()
        medians, p99s = (
            ", ".join(f"{1000 * np.percentile(run, share):.0f}" for run in waits[1:])
            for share in (50, 99)
        )
        rows = [
            ["A backlog", f"{rate:,.0f} records/s, {rate / classify_rate:.0%} of `classify`"],
            [f"Produce to verdict at {PACED_RATE} a second, median", f"{medians} ms"],
            ["The same, p99", f"{p99s} ms"],
            ["The worker's peak memory", peak_memory(worker.pid)],
            ["Triton's peak memory", peak_memory(triton.pid)],
        ]
    print_table(["Kafka to Kafka", "Measured"], rows)
