"""One batch of input records in; a verdict or a dead letter out for each that needs one."""

import logging
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from kafka.consumer.fetcher import ConsumerRecord

from modstream.failure import Cause, Failure
from modstream.moderator import Moderator
from modstream.verdict import Verdict
from modstream_worker.decoders import Decoder, Skip
from modstream_worker.kafka.producer import Parcel
from modstream_worker.kafka.topics import Message, Topic
from modstream_worker.settings import Settings
from modstream_worker.stream.dead_letters import dead_letter
from modstream_worker.stream.encoding import verdict_message
from modstream_worker.stream.records import ages, source
from modstream_worker.telemetry import metrics
from modstream_worker.telemetry.observe import observe_verdicts

log = logging.getLogger(__name__)


@dataclass
class Outputs:
    # By topic and source partition, which keeps each input partition's order.
    messages: defaultdict[tuple[str, int], list[Message]] = field(
        default_factory=lambda: defaultdict(list)
    )
    verdicts: list[Verdict] = field(default_factory=list)
    causes: list[Cause] = field(default_factory=list)  # of the dead letters
    skipped: Counter[str] = field(default_factory=Counter)  # records with no output, by reason


class Processor:
    """Thread-safe."""

    def __init__(
        self,
        settings: Settings,
        moderator: Moderator,
        topics: Mapping[str, Topic],
        decoder: Decoder,
    ) -> None:
        kafka = settings.kafka
        self._moderator = moderator
        self._decoder = decoder
        self._options = settings.output
        self._topics = topics
        self._by_action = {action: topics[name] for action, name in kafka.verdict_topics.items()}
        self._by_category = {each: topics[name] for each, name in kafka.category_routes.items()}
        self._dead_letter_topic = topics[kafka.dead_letter_topic]
        # Only a warning, since a later model or policy may bring the category.
        known = {*moderator.scorer.model().labels, *moderator.policy.categories}
        for category in sorted(self._by_category.keys() - known):
            log.warning("CATEGORY_TOPICS: neither the model nor the policy has %s", category)

    def process(self, records: Sequence[ConsumerRecord]) -> Outputs:
        """Raises `ScorerUnavailableError`, and may then be called again."""
        outputs, wanted, items = Outputs(), [], []
        with metrics.STAGE.labels("decode").time():
            for record, item in zip(records, map(self._decoder.decode, records), strict=True):
                if type(item) is Skip:
                    outputs.skipped[item] += 1
                else:
                    wanted.append(record)
                    items.append(item)
        options = self._options
        results = self._moderator.moderate_many(
            items, explain=options.explain, mask=options.masked, echo=options.text
        )
        with metrics.STAGE.labels("encode").time():
            for record, result in zip(wanted, results, strict=True):
                if isinstance(result, Failure):
                    self._add_dead_letter(outputs, record, result)
                else:
                    result.source = source(record)
                    self._add_verdict(outputs, record, result)
        return outputs

    def parcels(self, outputs: Outputs) -> list[Parcel]:
        return [
            (self._topics[name], number, messages)
            for (name, number), messages in outputs.messages.items()
        ]

    def observe(self, records: Sequence[ConsumerRecord], outputs: Outputs) -> None:
        """Count a batch once its outputs are acknowledged."""
        metrics.RECORDS.inc(len(records))
        metrics.BATCH_RECORDS.observe(len(records))
        metrics.END_TO_END.observe(ages(records))
        observe_verdicts(outputs.verdicts, self._moderator.policy)
        for cause in outputs.causes:
            metrics.DEAD_LETTERS.labels(cause).inc()
        for reason, count in outputs.skipped.items():
            metrics.SKIPPED.labels(reason).inc(count)

    def _routes(self, verdict: Verdict) -> list[Topic]:
        """The action's topic, then those of the reasons' categories, each once."""
        topics = [self._by_action[verdict.action]]
        if self._by_category:
            for reason in verdict.reasons:
                topic = self._by_category.get(reason.category or "")
                if topic and topic not in topics:
                    topics.append(topic)
        return topics

    def _add_verdict(self, outputs: Outputs, record: ConsumerRecord, verdict: Verdict) -> None:
        if self._send(outputs, record, verdict, self._routes(verdict)):
            outputs.verdicts.append(verdict)

    def _send(
        self, outputs: Outputs, record: ConsumerRecord, verdict: Verdict, topics: Sequence[Topic]
    ) -> bool:
        """Sends to each topic with room. Unless all have room, adds a dead letter and is false."""
        full = None
        for topic in topics:
            if message := verdict_message(record, verdict, topic):
                outputs.messages[topic.name, record.partition].append(message)
            else:
                full = topic
        if full:
            detail = f"with its id, key and headers, it is over {full.max_bytes:,} bytes"
            self._add_dead_letter(outputs, record, Failure(Cause.VERDICT_TOO_LARGE, detail))
        return not full

    def _add_dead_letter(self, outputs: Outputs, record: ConsumerRecord, why: Failure) -> None:
        topic = self._dead_letter_topic
        outputs.messages[topic.name, record.partition].append(dead_letter(record, why, topic))
        outputs.causes.append(why.cause)
