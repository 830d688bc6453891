import argparse
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path

from harness.rig import DELIVERIES, MODSTREAM
from modstream_worker import stack
from tests.conftest import Services
from tests.faults.run import EARLY_COMMIT, FaultRun

parser = argparse.ArgumentParser(
    "python -m tests.faults", description="Break workers and services, and account for every record"
)
parser.add_argument("--records", type=int, default=500_000)
parser.add_argument("--delivery", choices=DELIVERIES, help="default: both, side by side")
parser.add_argument("--rounds", type=int, default=1, help="times that each fault is applied")
parser.add_argument("--only", nargs="+", choices=FaultRun.FAULTS, metavar="FAULT")
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--early-commit", action="store_true", help="plant a bug that loses records")
arguments = parser.parse_args()

with tempfile.TemporaryDirectory() as folder, Services(stack) as services:
    run = FaultRun(
        services,
        Path(folder),
        arguments.records,
        [arguments.delivery] if arguments.delivery else DELIVERIES,
        arguments.seed,
        EARLY_COMMIT if arguments.early_commit else MODSTREAM,
    )
    audits = run.run(arguments.only or FaultRun.FAULTS, arguments.rounds)
    cached, wrongly_cached = run.audit_cache()

for delivery, audit in audits.items():
    print(f"{delivery}:", ", ".join(f"{name} {count:,}" for name, count in asdict(audit).items()))
print(f"cache: scores {cached:,}, wrong {wrongly_cached:,}")
passed = not wrongly_cached and all(audit.passes(mode) for mode, audit in audits.items())
print("PASSED" if passed else "FAILED")
sys.exit(not passed)
