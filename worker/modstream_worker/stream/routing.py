"""Which topics get each verdict and dead letter."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from kafka.consumer.fetcher import ConsumerRecord

from modstream.failure import Cause, Failure
from modstream.verdict import Verdict
from modstream_worker.kafka.producer import Parcel
from modstream_worker.kafka.topics import Message, Topic
from modstream_worker.settings import KafkaSettings
from modstream_worker.stream.dead_letters import dead_letter
from modstream_worker.stream.encoding import verdict_message


@dataclass
class Outputs:
    """What one batch produces."""

    # By topic and source partition, which keeps each input partition's order.
    messages: defaultdict[tuple[str, int], list[Message]] = field(
        default_factory=lambda: defaultdict(list)
    )
    verdicts: list[Verdict] = field(default_factory=list)
    causes: list[Cause] = field(default_factory=list)  # of the dead letters
    skipped: Counter[str] = field(default_factory=Counter)  # records with no output, by reason


class Router:
    """Adds messages to a batch's `Outputs`; it sends nothing. Thread-safe."""

    def __init__(self, kafka: KafkaSettings, topics: Mapping[str, Topic]) -> None:
        self._topics = topics
        self._by_action = {action: topics[name] for action, name in kafka.verdict_topics.items()}
        self._by_category = {each: topics[name] for each, name in kafka.category_routes.items()}
        self._dead_letter_topic = topics[kafka.dead_letter_topic]
        self.categories = set(self._by_category)  # those that have a topic of their own

    def add_verdict(self, outputs: Outputs, record: ConsumerRecord, verdict: Verdict) -> None:
        if self._add_to_topics(outputs, record, verdict, self._routes(verdict)):
            outputs.verdicts.append(verdict)

    def add_dead_letter(self, outputs: Outputs, record: ConsumerRecord, why: Failure) -> None:
        topic = self._dead_letter_topic
        outputs.messages[topic.name, record.partition].append(dead_letter(record, why, topic))
        outputs.causes.append(why.cause)

    def parcels(self, outputs: Outputs) -> list[Parcel]:
        return [
            (self._topics[name], number, messages)
            for (name, number), messages in outputs.messages.items()
        ]

    def _routes(self, verdict: Verdict) -> list[Topic]:
        """The action's topic, then those of the reasons' categories, each once."""
        topics = [self._by_action[verdict.action]]
        if self._by_category:
            for reason in verdict.reasons:
                topic = self._by_category.get(reason.category or "")
                if topic and topic not in topics:
                    topics.append(topic)
        return topics

    def _add_to_topics(
        self, outputs: Outputs, record: ConsumerRecord, verdict: Verdict, topics: Sequence[Topic]
    ) -> bool:
        """Whether it fits every topic. If not, it goes where it fits, and to the dead letters."""
        too_small = None
        for topic in topics:
            if message := verdict_message(record, verdict, topic):
                outputs.messages[topic.name, record.partition].append(message)
            else:
                too_small = topic
        if too_small:
            detail = f"with its id, key and headers, it is over {too_small.max_bytes:,} bytes"
            self.add_dead_letter(outputs, record, Failure(Cause.VERDICT_TOO_LARGE, detail))
        return not too_small
