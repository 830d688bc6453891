import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from modstream.engine import Engine
from modstream.runners.cores import usable_cores
from tests.models import distinct_texts


def test_a_score_is_the_same_to_the_last_bit_in_any_batch():
    engine = Engine()
    texts = ["好", "", "今天天气不错。" * 200, *distinct_texts(150, phrases=(1, 12))]
    together = engine.score(texts).probabilities
    with ThreadPoolExecutor(4) as callers:
        alone = list(callers.map(lambda text: engine.score([text]).probabilities[0], texts))
    np.testing.assert_array_equal(alone, together)
    np.testing.assert_array_equal(engine.score(texts[::-1]).probabilities[::-1], together)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_can_use_its_parents_engine():
    script = """
import os, signal
from modstream.engine import Engine
engine = Engine()
before = engine.score(["你好"] * 99).probabilities
if not os.fork():
    signal.alarm(20)
    os._exit(int((engine.score(["你好"] * 99).probabilities != before).any()))
assert os.wait()[1] == 0
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({}, 16),
        ({"cpu.max": "max 100000"}, 16),
        ({"cpu.max": "50000 100000"}, 1),
        ({"cpu.max": "250000 100000\n"}, 3),
        ({"cpu.max": "6400000 100000"}, 16),
        ({"pods/cpu.max": "200000 100000", "pods/ours/cpu.max": "400000 100000"}, 2),
        ({"cpu/cpu.cfs_quota_us": "400000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 4),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 16),
    ],
)
def test_threads_stay_within_the_cpu_limit(tmp_path, monkeypatch, files, cores):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16), raising=False)
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | {"proc/self/cgroup": "0::/pods/ours\n"}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert usable_cores(tmp_path) == cores
