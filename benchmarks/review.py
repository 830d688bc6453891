"""The review console with a million stored items.

It runs a real Kafka and `modstream review`. The items are copies of a few that the console stored
itself, and all of them wait, which is the costliest state for the queue.
"""

import json
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from http.client import HTTPConnection
from itertools import cycle, islice
from statistics import median
from typing import Any

from sqlalchemy import func, select

from benchmarks.measuring import PROGRAM, print_table, timed
from modstream.json_codec import to_json
from modstream.verdict import Reason, Source, Verdict
from modstream_worker.kafka.producer import BulkProducer
from modstream_worker.kafka.topics import Topic
from modstream_worker.review.categories import BUNDLED
from modstream_worker.review.database import Database
from modstream_worker.review.figures import backlog
from modstream_worker.review.tables import items, lanes
from modstream_worker.settings import KafkaSettings
from modstream_worker.stack import Kafka, free_port
from modstream_worker.stack.examples import examples
from modstream_worker.stack.sandbox import Sandbox
from modstream_worker.stack.service import HOST

PARTITIONS = 4
ITEMS, SEEDS = 1_000_000, 1000
BACKLOG = 20_000
RATE = 1000
DECISIONS = 200
STEP_SECONDS = 0.05


def traffic() -> Iterator[tuple[bytes, bytes]]:
    """Posts with distinct texts, dealt over the partitions, each with a `review` verdict."""
    for number, post in enumerate(cycle(examples())):
        category = BUNDLED[number % len(BUNDLED)]
        reason = Reason(kind="model", category=category, action="review", score=0.7, threshold=0.5)
        verdict = Verdict(
            id=number,
            label="sensitive",
            score=0.7,
            action="review",
            reasons=(reason,),
            scores=dict.fromkeys(BUNDLED, 0.123456),
            hits=(),
            model="0" * 32,
            policy="0" * 32,
            time="2027-01-01T00:00:00.000Z",
            surface=str(post["surface"]),
            source=Source("texts", number % PARTITIONS, number // PARTITIONS),
        )
        yield to_json({"id": number, "text": f"{post['text']}{number}"}), to_json(verdict)


def send(producer: BulkProducer, source: Iterator[tuple[bytes, bytes]], count: int) -> None:
    """`count` is a multiple of the partitions."""
    pairs = list(islice(source, count))
    for side, name in enumerate(["texts", "verdicts"]):
        topic, messages = Topic(name, PARTITIONS, 200_000), [(None, p[side], []) for p in pairs]
        producer.write((topic, n, messages[n::PARTITIONS]) for n in range(PARTITIONS))


def multiply(database: Database, total: int) -> None:
    """Copies the stored items inside the database, each with digests of its own."""
    sqlite = database.engine.name == "sqlite"
    digest = func.randomblob(16) if sqlite else func.uuid_send(func.gen_random_uuid())
    size = newest(database)
    with database.writing() as connection:
        if sqlite:
            connection.exec_driver_sql("PRAGMA cache_size=-500000")
        while size < total:
            more = min(size, total - size)
            own = {"id": items.c.id + size, "record": digest, "text_digest": digest}
            for table, changes, key in [
                (items, own, items.c.id),
                (lanes, {"item": lanes.c.item + size}, lanes.c.item),
            ]:
                copies = select(*(changes.get(c.name, c) for c in table.c)).where(key <= more)
                connection.execute(table.insert().from_select(list(table.c), copies))
            size += more
        if not sqlite:
            connection.execute(select(func.setval("review_items_id_seq", size)))
            connection.exec_driver_sql("ANALYZE")
    database.erase_deleted()


def newest(database: Database) -> int:
    with database.reading() as connection:
        return connection.scalar(select(func.max(items.c.id))) or 0


def seconds_until_stored(database: Database, count: int) -> float:
    started = time.perf_counter()
    while newest(database) < count:
        if time.perf_counter() - started > 120:
            raise SystemExit("the console has stopped taking in verdicts")
        time.sleep(STEP_SECONDS)
    return time.perf_counter() - started


def decide(port: int, query: str, between: Callable[[], object]) -> list[str]:
    """Milliseconds from sending a decision to holding the next item: the median and the p99."""
    with closing(HTTPConnection(HOST, port)) as connection:

        def ask(path: str, body: object = None) -> Any:
            headers = {"Content-Type": "application/json"}
            connection.request("POST" if body else "GET", path, body and to_json(body), headers)
            return json.load(connection.getresponse())["items"]

        [item], times = ask(f"/v1/queue?limit=1{query}"), []
        for _ in range(DECISIONS):
            between()
            started = time.perf_counter()
            ask("/v1/decisions", {"item": item["item"], "action": "block", "identical": True})
            [item] = ask(f"/v1/queue?limit=1{query}")
            times.append((time.perf_counter() - started) * 1000)
    return [f"{median(times):.0f} ms", f"{sorted(times)[DECISIONS * 99 // 100 - 1]:.0f} ms"]


def report(database_url: str | None) -> None:
    port = free_port()
    with Kafka() as kafka, Sandbox("review") as console:
        kafka.create_topics("texts", "verdicts", "decisions", partitions=PARTITIONS)
        url = database_url or f"sqlite:///{console.folder / 'review.db'}"
        database = Database(url)
        if newest(database):
            raise SystemExit("the database is not empty")
        variables = {"KAFKA__BOOTSTRAP_SERVERS": kafka.address, "REVIEW__DATABASE_URL": url}
        command = [PROGRAM, "review", "--port", str(port)]
        start = partial(console.spawn, command, {f"MODSTREAM_{k}": v for k, v in variables.items()})
        with closing(BulkProducer.open(KafkaSettings(bootstrap_servers=kafka.address))) as producer:
            feed = partial(send, producer, traffic())
            start()
            feed(SEEDS)
            seconds_until_stored(database, SEEDS)
            multiply(database, ITEMS)
            measure(database, port, feed)


def measure(database: Database, port: int, feed: Callable[[int], None]) -> None:
    stored = newest(database)
    print(f"{stored:,} items wait in {database.engine.name}.")
    _, counting = timed(backlog, database)
    print(f"Counting them, as each open page does every 10 s, takes {counting * 1000:.0f} ms.")
    rows = [
        [name, *decide(port, query, lambda: None)]
        for name, query in [("No filter", ""), ("Filtered", "&category=ads&surface=chat")]
    ]
    started, sent = time.perf_counter(), 0

    def keep_up_the_rate() -> None:
        nonlocal sent
        time.sleep(STEP_SECONDS)
        due = int((time.perf_counter() - started) * RATE - sent) // PARTITIONS * PARTITIONS
        feed(due)
        sent += due

    rows.append([f"Taking in {RATE:,} a second", *decide(port, "", keep_up_the_rate)])
    behind = seconds_until_stored(database, stored + sent)
    print_table(["From a decision to the next item", "Median", "p99"], rows)
    print(f"\nThe last of those {sent:,} verdicts was stored within {behind:.2f} s.")
    started = time.perf_counter()
    feed(BACKLOG)
    seconds_until_stored(database, stored + sent + BACKLOG)
    rate = BACKLOG / (time.perf_counter() - started)
    print(f"A backlog of {BACKLOG:,} was taken in at {rate:,.0f} a second.")
