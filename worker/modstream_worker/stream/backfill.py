"""Moderating records again, without repeating what their readers already have."""

from collections import Counter
from collections.abc import Mapping, Sequence

from kafka.consumer.fetcher import ConsumerRecord

from modstream.failure import Failure
from modstream.verdict import ACTIONS, Verdict
from modstream_worker.kafka.topics import Topic
from modstream_worker.settings import KafkaSettings
from modstream_worker.stream.history import History
from modstream_worker.stream.records import source
from modstream_worker.stream.routing import Outputs, Router

_DEAD_LETTERS = "dead letters"


class Totals:
    """What a backfill has published and skipped."""

    def __init__(self) -> None:
        self.sent = Counter(dict.fromkeys((*ACTIONS, _DEAD_LETTERS), 0))
        self.skipped: Counter[str] = Counter()  # by reason

    def add(self, _records: Sequence[ConsumerRecord], outputs: Outputs) -> None:
        self.sent.update(verdict.action for verdict in outputs.verdicts)
        self.sent[_DEAD_LETTERS] += len(outputs.causes)
        self.skipped.update(outputs.skipped)


class BackfillRouter(Router):
    """Sends every verdict, and the dead letters that are new."""

    def __init__(self, kafka: KafkaSettings, topics: Mapping[str, Topic], history: History) -> None:
        super().__init__(kafka, topics)
        self._history = history

    def add_dead_letter(self, outputs: Outputs, record: ConsumerRecord, why: Failure) -> None:
        if source(record) in self._history.dead_letters:
            outputs.skipped["already_dead"] += 1
        else:
            super().add_dead_letter(outputs, record, why)


class CorrectionRouter(BackfillRouter):
    """Sends a verdict only to the topics that last got a different action for its record.

    Comparing topic by topic lets a second run finish what an interrupted one began.
    """

    def add_verdict(self, outputs: Outputs, record: ConsumerRecord, verdict: Verdict) -> None:
        earlier = self._history.verdicts(record.partition, verdict.id)
        if earlier and earlier[-1].offset > record.offset:
            outputs.skipped["superseded"] += 1  # a pass for the old text would free the new one
            return
        earlier = tuple(each for each in earlier if each.offset == record.offset)
        if not earlier and source(record) not in self._history.dead_letters:
            outputs.skipped["never_moderated"] += 1
            return
        last_sent = {self._topics[each.topic]: each.action for each in earlier}
        latest = earlier[-1].action if earlier else None
        outdated = [
            t for t in {*self._routes(verdict), *last_sent} if last_sent.get(t) != verdict.action
        ]
        if not outdated:
            outputs.skipped["same_action"] += 1
        verdict.changed, sent = True, False
        for topic in outdated:
            verdict.previous_action = last_sent.get(topic, latest)
            sent |= self._add_to_topics(outputs, record, verdict, [topic])
        if sent:
            outputs.verdicts.append(verdict)

    def add_dead_letter(self, outputs: Outputs, record: ConsumerRecord, why: Failure) -> None:
        # It has its verdict or dead letter already, or a worker is yet to reach it.
        outputs.skipped["failed"] += 1
