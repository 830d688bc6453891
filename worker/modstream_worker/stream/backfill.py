"""Moderating records again, without repeating what their readers already have."""

from collections import Counter
from collections.abc import Mapping, Sequence
from threading import Lock

from kafka.consumer.fetcher import ConsumerRecord

from modstream.failure import Failure
from modstream.moderator import Moderator
from modstream.verdict import Verdict
from modstream_worker.decoders import Decoder
from modstream_worker.kafka.topics import Topic
from modstream_worker.settings import Settings
from modstream_worker.stream.history import History
from modstream_worker.stream.processor import Outputs, Processor
from modstream_worker.stream.records import source

DEAD_LETTERS = "dead letters"


class Backfill(Processor):
    """Sends every verdict, and the dead letters that are new. It counts its own totals."""

    def __init__(
        self,
        settings: Settings,
        moderator: Moderator,
        topics: Mapping[str, Topic],
        decoder: Decoder,
        history: History,
    ) -> None:
        super().__init__(settings, moderator, topics, decoder)
        self._history = history
        self._counting = Lock()
        self.sent: Counter[str] = Counter()  # by action, and `DEAD_LETTERS`
        self.skipped: Counter[str] = Counter()

    def observe(self, records: Sequence[ConsumerRecord], outputs: Outputs) -> None:
        with self._counting:
            self.sent.update(verdict.action for verdict in outputs.verdicts)
            self.sent[DEAD_LETTERS] += len(outputs.causes)
            self.skipped.update(outputs.skipped)

    def _add_dead_letter(self, outputs: Outputs, record: ConsumerRecord, why: Failure) -> None:
        if source(record) in self._history.dead_letters:
            outputs.skipped["already_dead"] += 1
        else:
            super()._add_dead_letter(outputs, record, why)


class Corrections(Backfill):
    """Sends a verdict only to the topics whose readers were last told something else.

    Going by each topic's own last word lets a second run finish what an interrupted one began.
    """

    def _add_verdict(self, outputs: Outputs, record: ConsumerRecord, verdict: Verdict) -> None:
        earlier = self._history.verdicts(record.partition, verdict.id)
        if earlier and earlier[-1].offset > record.offset:
            outputs.skipped["superseded"] += 1  # a pass for the old text would free the new one
            return
        earlier = tuple(each for each in earlier if each.offset == record.offset)
        if not earlier and source(record) not in self._history.dead_letters:
            outputs.skipped["never_moderated"] += 1
            return
        told = {self._topics[each.topic]: each.action for each in earlier}
        latest = earlier[-1].action if earlier else None
        owed = [t for t in {*self._routes(verdict), *told} if told.get(t) != verdict.action]
        if not owed:
            outputs.skipped["same_action"] += 1
        verdict.changed, sent = True, False
        for topic in owed:
            verdict.previous_action = told.get(topic, latest)
            sent |= self._send(outputs, record, verdict, [topic])
        if sent:
            outputs.verdicts.append(verdict)

    def _add_dead_letter(self, outputs: Outputs, record: ConsumerRecord, why: Failure) -> None:
        # It has its verdict or dead letter already, or a worker is yet to reach it.
        outputs.skipped["failed"] += 1
