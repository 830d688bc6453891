"""One batch of input records in; exactly one verdict or dead letter out for each."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import msgspec
from kafka.consumer.fetcher import ConsumerRecord

from modstream.failure import Cause, Failure
from modstream.json_codec import to_json
from modstream.moderator import Moderator
from modstream.verdict import Source, Verdict
from modstream_worker.decoders import Decoder
from modstream_worker.kafka.producer import Parcel
from modstream_worker.kafka.topics import Message, Topic
from modstream_worker.settings import Settings
from modstream_worker.stream.dead_letters import dead_letter
from modstream_worker.stream.records import ages, key_for
from modstream_worker.telemetry import metrics
from modstream_worker.telemetry.observe import observe_verdicts

_HITS_KEPT_WHEN_TRUNCATED = 10


@dataclass
class Outputs:
    # By topic and source partition, which keeps each input partition's order.
    messages: defaultdict[tuple[str, int], list[Message]] = field(
        default_factory=lambda: defaultdict(list)
    )
    verdicts: list[Verdict] = field(default_factory=list)
    causes: list[Cause] = field(default_factory=list)


class Processor:
    """Thread-safe."""

    def __init__(self, settings: Settings, moderator: Moderator, topics: Mapping[str, Topic]):
        self._moderator = moderator
        self._decoder = Decoder(settings.input)
        self._options = settings.output
        self._topics = topics
        self._routes = {action: topics[n] for action, n in settings.kafka.verdict_topics.items()}
        self._dead_letter_topic = topics[settings.kafka.dead_letter_topic]

    def process(self, records: Sequence[ConsumerRecord]) -> Outputs:
        """Raises `ScorerUnavailableError`, and may then be called again."""
        with metrics.STAGE.labels("decode").time():
            items = list(map(self._decoder.decode, records))
        options = self._options
        results = self._moderator.moderate_many(
            items, explain=options.explain, mask=options.masked, echo=options.text
        )
        outputs = Outputs()
        with metrics.STAGE.labels("encode").time():
            for record, result in zip(records, results, strict=True):
                if isinstance(result, Failure):
                    self._add_dead_letter(outputs, record, result)
                else:
                    self._add_verdict(outputs, record, result)
        return outputs

    def parcels(self, batches: Sequence[Outputs]) -> list[Parcel]:
        merged: defaultdict[tuple[str, int], list[Message]] = defaultdict(list)
        for outputs in batches:
            for place, messages in outputs.messages.items():
                merged[place] += messages
        return [(self._topics[name], number, each) for (name, number), each in merged.items()]

    def observe(self, records: Sequence[ConsumerRecord], outputs: Outputs) -> None:
        """Count a batch once its outputs are acknowledged."""
        metrics.RECORDS.inc(len(records))
        metrics.BATCH_RECORDS.observe(len(records))
        metrics.END_TO_END.observe(ages(records))
        observe_verdicts(outputs.verdicts, self._moderator.policy)
        for cause in outputs.causes:
            metrics.DEAD_LETTERS.labels(cause).inc()

    def _add_verdict(self, outputs: Outputs, record: ConsumerRecord, verdict: Verdict) -> None:
        verdict.source = Source(record.topic, record.partition, record.offset)
        topic = self._routes[verdict.action]
        key = key_for(record, topic)
        message = (key, to_json(verdict), record.headers)
        if not topic.fits(message):
            message = (key, _truncated(verdict), record.headers)
            if not topic.fits(message):
                detail = f"with its id, key and headers, it is over {topic.max_bytes:,} bytes"
                self._add_dead_letter(outputs, record, Failure(Cause.VERDICT_TOO_LARGE, detail))
                return
        outputs.messages[topic.name, record.partition].append(message)
        outputs.verdicts.append(verdict)

    def _add_dead_letter(self, outputs: Outputs, record: ConsumerRecord, why: Failure) -> None:
        topic = self._dead_letter_topic
        outputs.messages[topic.name, record.partition].append(dead_letter(record, why, topic))
        outputs.causes.append(why.cause)


def _truncated(verdict: Verdict) -> bytes:
    """The decision without its bulk, so that padding a text with hits cannot evade a block."""
    hits = verdict.hits[:_HITS_KEPT_WHEN_TRUNCATED]
    bulk = {"text": None, "masked": None, "spans": None}
    return to_json(msgspec.structs.replace(verdict, hits=hits, truncated=True, **bulk))
