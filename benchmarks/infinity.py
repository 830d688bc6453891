"""An imported English classifier beside the infinity server, which runs the same checkpoint."""

import json
import os
import random
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

import numpy as np
import transformers

from benchmarks.engines import warm_engine
from benchmarks.measuring import print_table, timed
from benchmarks.texts import records
from modstream.scoring import Floats
from modstream_trainer.export.cpu_graph import add_cpu_graph
from modstream_trainer.models.pretrained import load_classifier
from modstream_worker.stack import free_port

MODEL = "unitary/toxic-bert"
TEXTS = 192
SETTINGS = (("float32", 16), ("int8", 16))  # precision, batch size

_open = build_opener(ProxyHandler({})).open


@contextmanager
def server(program: Path, precision: str, batch: int) -> Iterator[str]:
    port = free_port()
    command = f"v2 --model-id {MODEL} --host 127.0.0.1 --port {port} --engine torch --device cpu"
    command += f" --dtype {precision} --batch-size {batch} --no-model-warmup --no-bettertransformer"
    quiet = {"DO_NOT_TRACK": "1", "INFINITY_ANONYMOUS_USAGE_STATS": "0"}
    arguments = [program, *command.split(), "--log-level", "error"]
    with subprocess.Popen(arguments, env=os.environ | quiet, stdout=subprocess.DEVNULL) as process:
        try:
            while not _is_up(url := f"http://127.0.0.1:{port}"):
                if process.poll() is not None:
                    raise SystemExit("infinity did not start")
                time.sleep(0.5)
            yield url
        finally:
            process.kill()


def _is_up(url: str) -> bool:
    with suppress(OSError), _open(f"{url}/health"):
        return True
    return False


def _toxicity(rows: list[list[dict]]) -> Floats:
    return np.array([next(x["score"] for x in row if x["label"] == "toxic") for row in rows])


def _ask(url: str, texts: list[str]) -> Floats:
    body = json.dumps({"model": MODEL, "input": texts}).encode()
    with _open(Request(f"{url}/classify", body, {"Content-Type": "application/json"})) as reply:
        return _toxicity(json.load(reply)["data"])


def compare(data: Path, program: Path, scratch: Path) -> None:
    tweets = [row.text for row in records(data / "davidson/tweets.csv", "tweet")]
    random.Random(0).shuffle(tweets)
    texts, others = sorted(tweets[:TEXTS], key=len), tweets[TEXTS:]
    reference = transformers.pipeline("text-classification", MODEL, top_k=None, batch_size=8)
    exact = _toxicity(reference(texts))

    def row(name: str, given: Floats, seconds: float) -> list[str]:
        same = ((given >= 0.5) == (exact >= 0.5)).mean()
        return [name, f"{TEXTS / seconds:.1f}", f"{same:.1%}", f"{abs(given - exact).max():.4f}"]

    def rows() -> Iterator[list[str]]:
        for precision, batch in SETTINGS:
            with server(program, precision, batch) as url:
                _ask(url, others[:8])
                yield row(f"infinity, {precision}, batches of {batch}", *timed(_ask, url, texts))
        model = load_classifier(MODEL)
        folder, toxic = model.save(scratch / "imported").folder, model.spec.labels.index("toxic")
        engine = warm_engine(add_cpu_graph(folder).folder)
        scores, seconds = timed(engine.score, texts)
        yield row("modstream, as imported (fp32)", scores.probabilities[:, toxic], seconds)

    print_table(["Engine", "Texts/s", "Same label as transformers", "Largest score error"], rows())
