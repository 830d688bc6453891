"""Memory under a large backlog and a long outage: `pytest -m slow -s` on this file."""

import json
import time

import pytest

from tests.models import distinct_texts
from tests.rig import Rig, metric

BACKLOG = 1_000_000
OUTAGE_SECONDS = 300
LIMIT_MB = 400
DRIFT_MB = 20


@pytest.mark.slow
def test_memory_stays_flat_through_a_long_outage_and_a_large_backlog(kafka, redis, services):
    triton = services.triton()
    rig = services.enter_context(Rig(kafka, 8, triton__url=triton.address, redis__url=redis.url))
    worker = rig.worker().ready()

    def watch(finished):
        megabytes = []
        while not finished():
            megabytes.append(metric(worker.port, "process_resident_memory_bytes") / 1e6)
            assert worker.passes("healthz")
            time.sleep(1)
        return megabytes

    triton.kill()
    outage_ends = time.monotonic() + OUTAGE_SECONDS
    texts = distinct_texts(20_000, phrases=(4, 10))
    messages = [(None, json.dumps({"text": text}).encode(), []) for text in texts]
    for _ in range(BACKLOG // len(texts)):
        rig.write(messages)
    during_outage = watch(lambda: time.monotonic() > outage_ends)
    assert worker.metric("lag_records") == BACKLOG
    triton.start()
    catching_up = watch(lambda: worker.metric("records_total") == BACKLOG)

    for phase, megabytes in [("outage", during_outage), ("backlog", catching_up)]:
        middle = len(megabytes) // 2
        early, late = max(megabytes[:middle]), max(megabytes[middle:])
        print(f"{phase}: peak of {early:.0f} MB in its first half, {late:.0f} MB in its second")
        assert max(early, late) < LIMIT_MB
        assert late - early < DRIFT_MB
    rig.wait_until_committed()
    assert worker.metric("verdicts_total") == BACKLOG
    assert worker.metric("rebalances_total") == 1
