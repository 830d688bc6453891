"""The work around the network, which bounds how fast one process can feed a GPU."""

import shutil
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import cycle, islice
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.measuring import cpu_seconds, print_table, timed
from modstream.cost import text_costs, within_budget
from modstream.engine import CHUNK_COST
from modstream.model.bundle import TRITON_MODEL, Bundle, bundled_model, model_repository
from modstream_worker.scoring.triton import TritonScorer
from modstream_worker.settings import TritonSettings
from modstream_worker.stack import Triton
from modstream_worker.telemetry.health import Health

PASSES = 9
REQUESTS, REQUEST_TEXTS, IN_FLIGHT = 200, 2048, 2


def tokenizing_rate(texts: Sequence[str]) -> float:
    """Each pass has a new encoder, which remembers no word from the pass before."""
    bundle = Bundle.open(bundled_model())
    chunks = [texts[rows] for rows in within_budget(text_costs(texts).tolist(), CHUNK_COST)]

    def one_pass() -> float:
        encoder, started = bundle.encoder(), time.process_time()
        for chunk in chunks:
            bundle.spec.windows(encoder, chunk)
        return time.process_time() - started

    return len(texts) / median(one_pass() for _ in range(PASSES))


def triton_rates(texts: Sequence[str]) -> tuple[float, float]:
    """Texts per CPU-second of Triton's processes, and per second, from the worker's client."""
    source = cycle(texts)
    requests = [list(islice(source, REQUEST_TEXTS)) for _ in range(REQUESTS)]
    with TemporaryDirectory() as scratch:
        repository = shutil.copytree(model_repository(), Path(scratch, "repository"))
        model = Path(__file__).with_name("model_without_network.py")
        shutil.copy(model, repository / TRITON_MODEL / "1" / "model.py")
        with (
            Triton(repository) as triton,
            closing(TritonScorer(TritonSettings(url=triton.address), Health().model)) as scorer,
            ThreadPoolExecutor(IN_FLIGHT) as clients,
        ):
            scorer.score(texts)
            before = cpu_seconds(triton.pid)
            answers, seconds = timed(lambda: list(clients.map(scorer.score, requests)))
            used = cpu_seconds(triton.pid) - before
    if any(scores.status.any() for scores in answers):
        raise RuntimeError("some texts were not scored")
    return REQUESTS * REQUEST_TEXTS / used, REQUESTS * REQUEST_TEXTS / seconds


def report(texts: Sequence[str]) -> None:
    tokenizing = tokenizing_rate(texts)
    per_cpu_second, per_second = triton_rates(texts)
    print_table(
        ["Without the network", "Texts per CPU-second", "Texts/s"],
        [
            ["Raw text to token ids", f"{tokenizing:,.0f}", ""],
            ["Triton's model, over gRPC", f"{per_cpu_second:,.0f}", f"{per_second:,.0f}"],
        ],
    )
