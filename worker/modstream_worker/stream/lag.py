"""How far behind the stream is, measured about once a second."""

from collections import Counter

from kafka.errors import KafkaTimeoutError

from modstream_worker.stream.member import Member
from modstream_worker.stream.pipeline import Pipeline
from modstream_worker.stream.records import ages
from modstream_worker.telemetry import metrics
from modstream_worker.telemetry.health import Dependency


def survey(member: Member, pipeline: Pipeline, kafka: Dependency) -> None:
    """Asks the broker, since a paused consumer hears nothing of new records."""
    batches = pipeline.unpublished()
    records = [record for batch in batches for record in batch]
    metrics.BATCHES_IN_FLIGHT.set(len(batches))
    metrics.OLDEST_RECORD_AGE.set(ages(records).max(initial=0))
    try:
        positions = member.positions()
    except KafkaTimeoutError:
        kafka.failed("no answer from the input's brokers")
        return
    kafka.succeeded()
    in_flight = Counter(record.partition for record in records)
    for (topic, number), (position, end) in positions.items():
        metrics.LAG.labels(topic, number).set(max(end - position, 0) + in_flight[number])


def forget_survey() -> None:
    """Partitions are about to move, and their next owner will report them."""
    metrics.LAG.clear()
    for gauge in (metrics.BATCHES_IN_FLIGHT, metrics.OLDEST_RECORD_AGE, metrics.PAUSED):
        gauge.set(0)
