"""Memory under a large backlog and a long outage: `pytest -m slow -s` on this file."""

import json
import time

import pytest

from harness.rig import Rig, metric
from tests.models import distinct_texts

BACKLOG = 1_000_000
OUTAGE_SECONDS = 300
LIMIT_MB = 400
DRIFT_MB = 20


@pytest.mark.slow
def test_memory_stays_flat_through_a_long_outage_and_a_large_backlog(kafka, redis, services):
    triton = services.triton()
    rig = services.enter_context(Rig(kafka, 8, triton__url=triton.address, redis__url=redis.url))
    worker = rig.worker().ready()

    def peak_until(reached):
        megabytes = []
        while not megabytes or not reached():
            time.sleep(1)
            megabytes.append(metric(worker.port, "process_resident_memory_bytes") / 1e6)
            assert worker.passes("healthz")
        return max(megabytes)

    def stays_flat(phase, progress):
        early = peak_until(lambda: progress() >= 0.5)
        late = peak_until(lambda: progress() >= 1)
        print(f"{phase}: peak of {early:.0f} MB in its first half, {late:.0f} MB in its second")
        assert max(early, late) < LIMIT_MB
        assert late - early < DRIFT_MB

    triton.kill()
    killed = time.monotonic()
    texts = distinct_texts(20_000, phrases=(4, 10))
    messages = [(None, json.dumps({"text": text}).encode(), []) for text in texts]
    for _ in range(BACKLOG // len(texts)):
        rig.write(messages)
    stays_flat("outage", lambda: (time.monotonic() - killed) / OUTAGE_SECONDS)
    assert worker.metric("lag_records") == BACKLOG
    triton.start()
    # By records, not time: scoring each text once can take longer than all its cached repeats.
    stays_flat("backlog", lambda: worker.metric("records_total") / BACKLOG)
    rig.wait_until_committed()
    assert worker.metric("verdicts_total") == BACKLOG
    assert worker.metric("rebalances_total") == 1
