"""The fault run's ledger sees each kind of damage."""

import json
from types import SimpleNamespace

import pytest

from tests.faults.ledger import Audit, Entry, Ledger


def verdict(offset, model="old", score=0.2):
    fields = {"id": str(offset), "model": model, "score": score}
    value = json.dumps(fields | {"source": {"partition": 0, "offset": offset}})
    return SimpleNamespace(key=str(offset).encode(), value=value)


@pytest.mark.parametrize(
    ("verdicts", "dead_letters", "damage"),
    [
        ([verdict(0), verdict(1)], [], {}),
        ([verdict(0)], [], {"lost": 1}),
        ([verdict(0), verdict(1), verdict(0)], [], {"repeated": 1}),
        ([verdict(1), verdict(0)], [], {"out_of_order": 1}),
        ([verdict(0, "new"), verdict(1, "new", 0.7)], [], {"wrong": 1}),
        ([verdict(0)], [SimpleNamespace(key=b"1", value=b"value")], {"wrong": 1}),
    ],
)
def test_damage_is_counted(verdicts, dead_letters, damage):
    ledger = Ledger({"old": {"text": 0.2}, "new": {"text": 0.7}})
    ledger.entries = {str(n).encode(): Entry("text", b"value", 0, n) for n in range(2)}
    audit = ledger.audit(verdicts, dead_letters)
    assert audit == Audit(sent=2, models=1, **damage)
    assert audit.passes("exactly-once") == (not damage)
