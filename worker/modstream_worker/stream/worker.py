"""The stream loop. Whatever goes wrong, it recovers one way: read again from the last commit."""

import time
import uuid
from contextlib import closing, suppress

from kafka import ConsumerGroupMetadata
from kafka.errors import KafkaError

from modstream.failure import Cause
from modstream.moderator import Moderator
from modstream_worker.kafka.clients import naming_refusals
from modstream_worker.kafka.topics import describe_topics
from modstream_worker.settings import Settings
from modstream_worker.stream.lag import forget_survey, survey
from modstream_worker.stream.member import Member
from modstream_worker.stream.pipeline import Pipeline
from modstream_worker.stream.processor import Processor
from modstream_worker.stream.publisher import Offsets, Publisher, TransactionalPublisher
from modstream_worker.telemetry import metrics
from modstream_worker.telemetry.health import Health

DRAIN_SECONDS = 10.0
_TICK_SECONDS = 1.0
_ROOM_SECONDS = 0.5


class Worker:
    def __init__(self, settings: Settings, moderator: Moderator, health: Health) -> None:
        self._settings = settings
        self._moderator = moderator
        self._health = health
        self._transactional_id = f"{settings.kafka.group_id}-{uuid.uuid4()}"
        self._stopping = False
        self._pipeline: Pipeline | None = None
        for reason in Cause:
            metrics.DEAD_LETTERS.labels(reason)  # a rate needs the zero before the first one

    def stop(self) -> None:
        """Safe in a signal handler. `run` publishes what is in flight, commits and returns."""
        self._stopping = True

    def run(self) -> None:
        while not self._stopping:
            self._health.pulse.beat()
            try:
                with naming_refusals():
                    self._take_part()
            except KafkaError as error:
                self._health.kafka.failed(error)
                time.sleep(_TICK_SECONDS)

    def _take_part(self) -> None:
        """One membership of the group, until the worker stops or Kafka fails."""
        kafka = self._settings.kafka
        topics = describe_topics(kafka, {kafka.input_topic, *kafka.written_topics})
        processor = Processor(self._settings, self._moderator, topics)
        with closing(Member(self._settings, self._release)) as member:
            try:
                while generation := self._join(member):
                    publisher = self._open_publisher(generation)
                    pipeline = Pipeline(processor, publisher, self._settings.batch)
                    self._serve_assignment(member, pipeline)
            except BaseException:
                self._release(still_ours=False)
                raise

    def _join(self, member: Member) -> ConsumerGroupMetadata | None:
        """None once the worker is stopping. kafka-python retries a join for ever, in silence."""
        # A healthy group may spend one session timeout waiting for a dead member.
        overdue_at = time.monotonic() + 2 * self._settings.kafka.session_timeout_seconds
        while not self._stopping:
            self._health.pulse.beat()
            if generation := member.join():
                return generation
            if time.monotonic() > overdue_at:
                self._health.kafka.failed("cannot join the consumer group")
        return None

    def _serve_assignment(self, member: Member, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        if not member.rewind():
            self._release(still_ours=False)
            return
        next_tick = 0.0
        while self._pipeline is pipeline and not self._stopping:
            if time.monotonic() >= next_tick:
                next_tick = time.monotonic() + _TICK_SECONDS
                self._health.pulse.beat()
                member.commit(pipeline.publisher.committable)
                survey(member, pipeline, self._health.kafka)
            room = pipeline.wait_for_room(_ROOM_SECONDS)
            metrics.PAUSED.set(not room)
            if not room:
                member.hold()
                continue
            records, offsets = member.read(room)
            if offsets:
                pipeline.submit(records, offsets)

    def _open_publisher(self, generation: ConsumerGroupMetadata) -> Publisher:
        kafka = self._settings.kafka
        if kafka.delivery == "exactly-once":
            return TransactionalPublisher(kafka, self._transactional_id, generation)
        return Publisher(kafka)

    def _release(self, still_ours: bool) -> Offsets:
        """Finish what can be finished soon, drop the rest, and return the offsets to commit."""
        pipeline, self._pipeline = self._pipeline, None
        if pipeline is None:
            return {}
        with closing(pipeline), suppress(KafkaError):
            if still_ours and self._health.model.up:
                # No heartbeat is sent meanwhile.
                pipeline.drain(min(DRAIN_SECONDS, self._settings.kafka.session_timeout_seconds / 2))
        forget_survey()
        return pipeline.publisher.committable
