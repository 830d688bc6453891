"""An account of every record sent, checked against what came out. It trusts no worker."""

import json
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

TOLERANCE = 0.001


class Entry(NamedTuple):
    text: str | None  # None for junk, which must become a dead letter
    value: bytes
    partition: int
    offset: int


@dataclass
class Audit:
    sent: int
    lost: int = 0
    wrong: int = 0
    repeated: int = 0
    out_of_order: int = 0
    models: int = 0

    def passes(self, delivery):
        repeats_allowed = delivery == "at-least-once"
        faultless = not (self.lost or self.wrong or self.out_of_order)
        return faultless and (repeats_allowed or not self.repeated)


class Ledger:
    """`expected` maps each model's digest to its score for every text, found in process."""

    def __init__(self, expected):
        self._expected = expected
        self.entries = {}  # by Kafka key

    def audit(self, verdicts, dead_letters):
        audit, seen = Audit(len(self.entries)), Counter()
        for records, is_right in ((verdicts, self._is_verdict), (dead_letters, self._is_letter)):
            latest = {}
            for record in records:
                entry = self.entries.get(record.key)
                audit.wrong += entry is None or not is_right(record, entry)
                if entry and not seen[record.key]:
                    audit.out_of_order += entry.offset < latest.get(entry.partition, 0)
                    latest[entry.partition] = entry.offset
                seen[record.key] += 1
        audit.lost = len(self.entries.keys() - seen.keys())
        audit.repeated = seen.total() - len(seen)
        audit.models = len({json.loads(record.value)["model"] for record in verdicts})
        return audit

    def _is_verdict(self, record, entry):
        verdict = json.loads(record.value)
        score = self._expected.get(verdict["model"], {}).get(entry.text)
        return (
            score is not None
            and abs(verdict["score"] - score) <= TOLERANCE
            and verdict["id"] == record.key.decode()
            and (verdict["source"]["partition"], verdict["source"]["offset"]) == entry[2:]
        )

    @staticmethod
    def _is_letter(record, entry):
        return entry.text is None and record.value == entry.value
