"""The stream loop. Whatever goes wrong, it recovers one way: read again from the last commit."""

import logging
import time
import uuid
from contextlib import ExitStack, closing, suppress
from datetime import datetime
from functools import partial

from kafka import ConsumerGroupMetadata
from kafka.errors import KafkaError

from modstream.failure import Cause
from modstream.moderator import Moderator
from modstream_worker.decoders import Decoder
from modstream_worker.kafka.clients import raising_settings_errors
from modstream_worker.kafka.compat.consumer import Consumer
from modstream_worker.kafka.topics import MissingTopicError, describe_topics
from modstream_worker.settings import Settings
from modstream_worker.stream.lag import LagMonitor, reset_lag_metrics
from modstream_worker.stream.member import OVERDUE_SECONDS, Member, open_group_consumer
from modstream_worker.stream.pipeline import Pipeline
from modstream_worker.stream.positions import ASK_MS, TopicRecreatedError
from modstream_worker.stream.processor import Processor, observe_published
from modstream_worker.stream.publisher import (
    Offsets,
    Publisher,
    TransactionalPublisher,
    WriteError,
    raising_write_errors,
)
from modstream_worker.stream.routing import Router
from modstream_worker.telemetry import metrics
from modstream_worker.telemetry.health import Health

log = logging.getLogger(__name__)

DRAIN_SECONDS = 10.0
_TICK_SECONDS = 1.0
_ROOM_SECONDS = 0.5


class Worker:
    """`start` is the time from which a new group reads; None for the earliest record."""

    def __init__(
        self, settings: Settings, moderator: Moderator, health: Health, start: datetime | None
    ) -> None:
        self._settings = settings
        self._moderator = moderator
        self._decoder = Decoder(settings.input, settings.output.kept_paths, health.registry)
        self._health = health
        self._start = start
        self._transactional_id: str | None = None
        self._stopping = False
        self._pipeline: Pipeline | None = None
        self._stall: str | None = None  # why writes are overdue; outlives a pipeline
        # Start each series at zero, or Prometheus's `rate` would miss its first event.
        for reason in Cause:
            metrics.DEAD_LETTERS.labels(reason)
        for topic in settings.kafka.input_topics:
            metrics.LOST_RECORDS.labels(topic)

    def stop(self) -> None:
        """Safe in a signal handler. `run` publishes what is in flight, commits and returns."""
        self._stopping = True

    def run(self) -> None:
        while not self._stopping:
            self._health.pulse.beat()
            try:
                with raising_settings_errors():
                    self._run_membership()
            except (KafkaError, MissingTopicError) as error:
                self._back_off(error)

    def _run_membership(self) -> None:
        """One membership of the group, until the worker stops or reading fails."""
        processor = self._open_processor()
        with ExitStack() as cleanup:
            cleanup.callback(self._release, still_ours=False)
            consumer = open_group_consumer(self._settings.kafka)
            # This releases the partitions and leaves the group, so that they move at once.
            cleanup.callback(consumer.close, autocommit=False, timeout_ms=ASK_MS)
            member = Member(consumer, self._settings, self._start, self._release)
            try:
                while generation := self._join(member):
                    try:
                        self._pipeline = self._open_pipeline(processor, generation)
                        self._serve_assignment(consumer, member, self._pipeline)
                    except WriteError as error:  # another worker would fare no better
                        member.commit(self._release(still_ours=False))
                        self._back_off(error)
                        processor = self._open_processor()  # a topic's limits may have changed
            except TopicRecreatedError as error:
                log.warning("%s; reading it from its start", *error.args)
            except BaseException:
                self._release(still_ours=False)
                raise

    def _join(self, member: Member) -> ConsumerGroupMetadata | None:
        """None once the worker is stopping. kafka-python retries a join for ever, in silence."""
        overdue_at = time.monotonic() + self._longest_rebalance()
        while not self._stopping:
            self._health.pulse.beat()
            if generation := member.join():
                return generation
            if time.monotonic() > overdue_at:
                self._health.kafka.failed("cannot join the consumer group")
        return None

    def _rewind(self, member: Member, pipeline: Pipeline) -> None:
        overdue_at = time.monotonic() + self._longest_rebalance()
        while self._is_serving(pipeline) and not member.rewind():
            self._health.pulse.beat()
            member.join()
            if time.monotonic() > overdue_at:
                self._health.kafka.failed("cannot learn the group's offsets")

    def _longest_rebalance(self) -> float:
        """A healthy group may spend one session timeout waiting for a dead member."""
        return 2 * self._settings.kafka.session_timeout_seconds

    def _is_serving(self, pipeline: Pipeline) -> bool:
        return self._pipeline is pipeline and not self._stopping

    def _serve_assignment(self, consumer: Consumer, member: Member, pipeline: Pipeline) -> None:
        self._rewind(member, pipeline)
        lag, next_tick = LagMonitor(consumer), 0.0
        # An earlier stall stands until this pipeline's writes have had time to become overdue.
        keep_stall_seconds = OVERDUE_SECONDS + 2 * _TICK_SECONDS if self._stall else 0
        keep_stall_until = time.monotonic() + keep_stall_seconds
        while self._is_serving(pipeline):
            if (now := time.monotonic()) >= next_tick:
                next_tick = now + _TICK_SECONDS
                self._health.pulse.beat()
                member.commit(pipeline.publisher.committable)
                lag.report(pipeline)
                if now >= keep_stall_until:
                    self._stall = pipeline.stalled(OVERDUE_SECONDS)
                if problem := member.problem() or self._stall:
                    self._health.kafka.failed(problem)
                else:
                    self._health.kafka.succeeded()
            room = pipeline.wait_for_room(_ROOM_SECONDS)
            full = pipeline.full_partitions()
            metrics.PAUSED.set(not room or bool(full))
            if not room:
                member.hold()
                continue
            records, offsets = member.read(room, full)
            if offsets:
                pipeline.submit(records, offsets)

    def _open_processor(self) -> Processor:
        kafka = self._settings.kafka
        topics = describe_topics(kafka, {*kafka.input_topics, *kafka.written_topics})
        router = Router(kafka, topics)
        return Processor(self._decoder, self._moderator, router, self._settings.output)

    def _open_pipeline(self, processor: Processor, generation: ConsumerGroupMetadata) -> Pipeline:
        observe = partial(observe_published, self._moderator)
        return Pipeline(processor, self._open_publisher(generation), self._settings.batch, observe)

    def _open_publisher(self, generation: ConsumerGroupMetadata) -> Publisher:
        kafka = self._settings.kafka
        with raising_write_errors():
            if kafka.delivery == "at-least-once":
                return Publisher(kafka)
            # An id is kept only if it opens: its last transaction may be stuck on a dead partition.
            name = self._transactional_id or f"{kafka.group_id}-{uuid.uuid4()}"
            self._transactional_id = None
            publisher = TransactionalPublisher(kafka, name, generation)
            self._transactional_id = name
            return publisher

    def _back_off(self, error: Exception) -> None:
        self._health.kafka.failed(error)
        time.sleep(_TICK_SECONDS)

    def _release(self, still_ours: bool) -> Offsets:
        """Finish what can be finished soon, drop the rest, and return the offsets to commit."""
        pipeline, self._pipeline = self._pipeline, None
        if pipeline is None:
            return {}
        with closing(pipeline), suppress(KafkaError):
            if still_ours and self._health.model.up:
                # No heartbeat is sent meanwhile.
                pipeline.drain(min(DRAIN_SECONDS, self._settings.kafka.session_timeout_seconds / 2))
        reset_lag_metrics()
        return pipeline.publisher.committable
