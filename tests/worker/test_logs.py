import json
import subprocess
import sys

SCRIPT = """
import logging, time
from modstream_worker.telemetry.logs import configure_logging
configure_logging("INFO")
for now in (0, 31):
    time.monotonic = lambda: now
    for _ in range(100):
        logging.error("again")
    logging.error("another")
"""


def test_a_repeated_error_is_cut_short_and_counted_without_hiding_others():
    printed = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, check=True).stderr
    lines = list(map(json.loads, printed.splitlines()))
    assert [line["message"] for line in lines] == (["again"] * 20 + ["another"]) * 2
    assert lines[21]["repeats_left_out"] == 80
