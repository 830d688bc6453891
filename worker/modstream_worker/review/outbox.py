"""From stored decisions to the decisions topic: in order, and at least once."""

from collections.abc import Generator, Sequence
from contextlib import closing
from threading import Event

from sqlalchemy import select

from modstream.json_codec import to_json
from modstream_worker.kafka.producer import BulkProducer
from modstream_worker.kafka.topics import Message, Topic, describe_topics
from modstream_worker.review.database import Database
from modstream_worker.review.tables import AnyRow, outbox
from modstream_worker.settings import KafkaSettings

_BATCH = 1000
_IDLE_SECONDS = 1  # also the wait for decisions that another replica left behind


def publish(database: Database, settings: KafkaSettings, decided: Event) -> Generator[None]:
    """Yields after each batch. `decided` cuts short the wait for the next."""
    topic = describe_topics(settings, [settings.decisions_topic])[settings.decisions_topic]
    # The row locks make replicas take turns, so that a changed decision never overtakes the first.
    oldest = select(outbox).order_by(outbox.c.id).limit(_BATCH).with_for_update()
    with closing(BulkProducer.open(settings)) as producer:
        while True:
            decided.clear()
            with database.engine.begin() as connection:
                if rows := connection.execute(oldest).all():
                    producer.write(_parcels(rows, topic))
                    connection.execute(outbox.delete().where(outbox.c.id.in_(r.id for r in rows)))
            yield
            if not rows:
                decided.wait(_IDLE_SECONDS)


def _parcels(rows: Sequence[AnyRow], topic: Topic) -> list[tuple[Topic, int, list[Message]]]:
    """By the source's partition, as verdicts are."""
    messages: dict[int, list[Message]] = {}
    for row in rows:
        messages.setdefault(row.decision["source"]["partition"], []).append(_message(row, topic))
    return [(topic, number, each) for number, each in messages.items()]


def _message(row: AnyRow, topic: Topic) -> Message:
    place = "{topic}:{partition}:{offset}".format_map(row.decision["source"]).encode()
    message: Message = (
        place if row.key is None and topic.needs_keys else row.key,
        to_json(row.decision),
        [],
    )
    # A huge id or key must not hold up every later decision. The source still names the record.
    return message if topic.fits(message) else (place, to_json(row.decision | {"id": None}), [])
