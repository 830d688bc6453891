"""From the verdict topics into the queue. Offsets are committed last."""

import logging
from collections.abc import Generator, Iterator, Sequence

from kafka.consumer.fetcher import ConsumerRecord

from modstream_worker.decoders import Decoder
from modstream_worker.kafka.clients import REQUEST_SECONDS, open_consumer
from modstream_worker.review import metrics
from modstream_worker.review.arrivals import Arrival, read_arrival, store
from modstream_worker.review.database import Database
from modstream_worker.review.sources import Sources
from modstream_worker.settings import Settings
from modstream_worker.stream.records import position

log = logging.getLogger(__name__)

_POLL_MS = 500
_POLL_RECORDS = 2000
_STORED_AT_ONCE = 200  # a decision may have to wait for one such transaction


def consume_verdicts(database: Database, settings: Settings, decoder: Decoder) -> Generator[None]:
    """Yields after each poll. After an error, a new call resumes from the committed offsets."""
    kafka = settings.kafka
    with (
        open_consumer(
            kafka,
            group_id=f"{kafka.group_id}.review",
            session_timeout_ms=int(kafka.session_timeout_seconds * 1000),
            heartbeat_interval_ms=int(kafka.session_timeout_seconds * 200),
        ) as verdicts,
        open_consumer(kafka) as inputs,
    ):
        sources = Sources(inputs, kafka.input_topics, decoder)
        verdicts.subscribe(sorted(set(kafka.verdict_topics.values())))
        while True:
            polled = verdicts.poll(_POLL_MS, max_records=_POLL_RECORDS)
            if records := [record for each in polled.values() for record in each]:
                wanted = _wanted(records, settings.review.sample_share)
                for arrivals in sources.with_texts(wanted):
                    for start in range(0, len(arrivals), _STORED_AT_ONCE):
                        store(database, arrivals[start : start + _STORED_AT_ONCE])
                    _warn_of_missing(arrivals)
                verdicts.commit(timeout_ms=REQUEST_SECONDS * 1000)
            yield


def _wanted(records: Sequence[ConsumerRecord], sample_share: float) -> Iterator[Arrival]:
    skipped = []
    for record in records:
        try:
            if arrival := read_arrival(record, sample_share):
                yield arrival
        except ValueError:
            skipped.append(record)
    if skipped:
        metrics.INTAKE.labels("not_a_verdict").inc(len(skipped))
        details = {"count": len(skipped), "first": position(skipped[0])}
        log.warning("skipped records that are not verdicts", extra=details)


def _warn_of_missing(arrivals: Sequence[Arrival]) -> None:
    if missing := [arrival.missing for arrival in arrivals if arrival.missing]:
        details = {"count": len(missing), "causes": sorted(set(missing))}
        log.warning("the input topic has no text for some verdicts", extra=details)
