"""The short form of `python -m tests.faults`."""

from harness.rig import DELIVERIES
from tests.faults.run import EARLY_COMMIT, FaultRun

LEFT_OUT = {  # each takes long, and one of the others is much like it
    "freeze_leader",
    "kill_coordinator",
    "kill_transaction_coordinator",
    "freeze_transaction_coordinator",
}


def test_no_record_is_lost_or_wrong_under_any_fault_and_exactly_once_repeats_none(
    services, tmp_path
):
    run = FaultRun(services, tmp_path, 3000, DELIVERIES)
    for delivery, audit in run.run(
        [each for each in FaultRun.FAULTS if each not in LEFT_OUT]
    ).items():
        assert audit.passes(delivery), audit
        assert (audit.sent, audit.models) == (3000, 2)
    cached, wrongly_cached = run.audit_cache()
    assert cached > 0
    assert wrongly_cached == 0


def test_the_ledger_reports_loss_when_offsets_are_committed_too_early(services, tmp_path):
    run = FaultRun(services, tmp_path, 600, ["at-least-once"], program=EARLY_COMMIT, brokers=1)
    [audit] = run.run(["hang_triton_and_kill_workers"]).values()
    assert audit.lost > 0
