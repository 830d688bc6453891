"""Records per CPU-second of the whole worker in each format: `python -m benchmarks.formats`.

It runs a real Kafka, Redis and schema registry. Every text is cached, so the model plays no part.
"""

import argparse
import sys
import time
import uuid
from collections.abc import Callable, Mapping
from contextlib import closing
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import psutil
from kafka import TopicPartition

from benchmarks.measuring import print_table
from benchmarks.serializers import FORMATS, serializer
from modstream.json_codec import to_json
from modstream_worker.kafka.clients import open_consumer
from modstream_worker.kafka.producer import BulkProducer
from modstream_worker.kafka.topics import Topic
from modstream_worker.settings import KafkaSettings
from modstream_worker.stack import Kafka, Redis, running
from modstream_worker.stack.registry import Registry
from modstream_worker.stack.sandbox import Sandbox

PARTITIONS = 4
DISTINCT_TEXTS = 2000

_PLAIN: dict[str, Callable[[Mapping[str, Any]], bytes]] = {
    "json": to_json,
    "text": lambda post: post["text"].encode(),
    "debezium": lambda post: to_json({"op": "c", "before": None, "after": post}),
}


def measure(
    name: str, records: int, program: Path, kafka: Kafka, redis: Redis, registry: Registry
) -> float:
    topic = Topic(f"texts-{uuid.uuid4().hex}", PARTITIONS, max_bytes=200_000)
    settings = {
        "KAFKA__BOOTSTRAP_SERVERS": kafka.address,
        "KAFKA__INPUT_TOPIC": topic.name,
        "KAFKA__GROUP_ID": topic.name,
        "REDIS__URL": redis.url,
        "METRICS__PORT": "0",
        "INPUT__ENVELOPE" if name == "debezium" else "INPUT__FORMAT": name,
    } | ({"INPUT__REGISTRY__URL": registry.url} if name in FORMATS else {})
    write = _PLAIN.get(name) or serializer(name, registry.url, topic.name, ["text"])
    posts = [
        {"id": n, "text": f"第{n}楼：这家店的面很好吃，下次还来"} for n in range(DISTINCT_TEXTS)
    ]
    messages = [(b"user-%d" % post["id"], write(post), []) for post in posts]
    kafka.create_topics(topic.name, partitions=PARTITIONS)
    client = KafkaSettings(bootstrap_servers=kafka.address)
    partitions = [TopicPartition(topic.name, number) for number in range(PARTITIONS)]
    with (
        Sandbox("worker") as worker,
        closing(BulkProducer.open(client)) as producer,
        open_consumer(client, group_id=topic.name) as group,
    ):
        worker.spawn([program, "run"], {f"MODSTREAM_{k}": v for k, v in settings.items()})

        def cpu_seconds_after(count: int) -> float:
            some = list(islice(cycle(messages), count))
            producer.write((topic, n, some[n::PARTITIONS]) for n in range(PARTITIONS))
            ends = group.end_offsets(partitions)
            while any((group.committed(each) or 0) < end for each, end in ends.items()):
                if not worker.alive():
                    raise worker.failure("stopped")
                time.sleep(0.1)
            return sum(psutil.Process(worker.pid).cpu_times()[:2])

        warm = cpu_seconds_after(DISTINCT_TEXTS)
        used = cpu_seconds_after(records) - warm
        if any(group.end_offsets([TopicPartition("texts.dead", 0)]).values()):
            raise SystemExit(f"{name}: some records became dead letters")
    return records / used


def main() -> None:
    names = [*_PLAIN, *FORMATS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=100_000)
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    parser.add_argument(
        "--program",
        type=Path,
        default=Path(sys.executable).with_name("modstream"),
        help="another release's modstream, to compare with",
    )
    arguments = parser.parse_args()
    servers = kafka, _, _ = Kafka(), Redis(), Registry()
    with running(*servers):
        kafka.create_topics("verdicts", partitions=PARTITIONS)
        kafka.create_topics("texts.dead", partitions=1)
        rows = (
            [name, f"{measure(name, arguments.records, arguments.program, *servers):,.0f}"]
            for name in arguments.only
        )
        print_table(["Format", "Records per CPU-second"], rows)


if __name__ == "__main__":
    main()
