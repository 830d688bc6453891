"""Checks the GPU engine against the reference network, then times it beside transformers.

With no arguments it needs no download and no data: the 12-layer model has random weights, and the
texts are the project's own examples, joined to a mean of about 50 tokens.
"""

import argparse
import csv
import random
import statistics
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np
import torch
import transformers
from tokenizers.processors import BertProcessing

from modstream.engine import Engine
from modstream.model.bundle import Bundle, bundled_model
from modstream.model.layouts import Padded
from modstream.model.network import Network
from modstream.model.spec import Architecture, Spec
from modstream_trainer.models.model import Model, tensors

TEXTS = 40_000
TOLERANCE = 0.01
WRITTEN = Path(__file__).parents[1] / "trainer/corpus/written"
EDGES = ["", " ", "好", "a\udc00b", "[SEP]", "好" * 157, "好" * 159, "今天天气不错。" * 6000]


def comments(source: Path | None) -> list[str]:
    """Distinct texts: the TEXT column of `source`, or joined examples."""
    if source:
        with source.open(encoding="utf-8-sig") as file:
            return list(dict.fromkeys(row["TEXT"] for row in csv.DictReader(file)))[:TEXTS]
    lines = [
        line for path in sorted(WRITTEN.glob("*.tsv")) for line in path.read_text().splitlines()
    ]
    parts, rng = [line.split("\t")[3] for line in lines], random.Random(0)
    joined = ("，".join(rng.sample(parts, rng.randint(1, 3))) for _ in range(TEXTS))
    return list(dict.fromkeys(joined))


def random_bert_base(folder: Path) -> Path:
    small = Bundle.open(bundled_model())
    shape = Architecture(small.spec.architecture.vocabulary, 768, 768, 12, 12, 3072, 512)
    torch.manual_seed(0)
    spec = Spec(shape, small.spec.windowing)
    return Model(spec, small.encoder(), Network(shape, 1)).save(folder).folder


def largest_error(engine: Engine, folder: Path, texts: list[str]) -> float:
    """Against the padded float32 network, both in bulk and one text at a time."""
    model = Model.load(folder)
    windows = model.windows(texts)
    logits = np.empty((len(windows.tokens), len(model.spec.labels)), np.float32)
    with torch.no_grad():
        for rows in windows.tokens.similar_lengths(16_384):
            ids, mask = (part.cuda() for part in tensors(windows.tokens.take(rows)))
            logits[rows] = model.network(ids, Padded(mask)).cpu().numpy()
    expected = model.spec.probabilities(model.spec.text_logits(logits, windows))
    alone = np.concatenate([engine.score([text]).probabilities for text in texts[:200]])
    errors = [engine.score(texts).probabilities - expected, alone - expected[:200]]
    return float(np.abs(np.concatenate(errors)).max())


def median_seconds(work: Callable[[], object], repeats: int = 3) -> float:
    work()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


class Peer:
    """transformers in fp16 with SDPA attention and length-sorted batches, of the same shape."""

    def __init__(self, bundle: Bundle, compiled: bool) -> None:
        shape, windowing = bundle.spec.architecture, bundle.spec.windowing
        backend = bundle.encoder().tokenizer
        markers = ("[SEP]", windowing.end_id), ("[CLS]", windowing.start_id)
        backend.post_processor = BertProcessing(*markers)
        self.tokenizer = transformers.PreTrainedTokenizerFast(
            tokenizer_object=backend, pad_token="[PAD]"
        )
        config = transformers.BertConfig(vocab_size=shape.vocabulary, num_labels=1)
        model = transformers.BertForSequenceClassification(config).half().cuda().eval()
        self.model = torch.compile(model, dynamic=True) if compiled else model

    def tokenize(self, texts: list[str], batch: int) -> Iterator[list[torch.Tensor]]:
        ordered = sorted(texts, key=len)
        for at in range(0, len(ordered), batch):
            # Lists through NumPy are several times faster than `return_tensors`.
            encoded = self.tokenizer(
                ordered[at : at + batch], padding=True, truncation=True, max_length=512
            )
            yield [
                torch.from_numpy(np.array(encoded[name])).cuda(non_blocking=True)
                for name in ("input_ids", "attention_mask")
            ]

    @torch.inference_mode()
    def score(self, batches: Iterable[list[torch.Tensor]]) -> torch.Tensor:
        return torch.cat([self.model(*batch).logits for batch in batches]).sigmoid().cpu()


def time_peer(peer: Peer, texts: list[str], batch: int) -> tuple[float, float]:
    tokenized = list(peer.tokenize(texts, batch))
    network = median_seconds(lambda: peer.score(tokenized), repeats=1)
    whole = median_seconds(lambda: peer.score(peer.tokenize(texts, batch)), repeats=1)
    return len(texts) / whole, len(texts) / network


def time_peers(bundle: Bundle, texts: list[str]) -> None:
    """At the better of two attention kernels, and of two batch sizes."""
    eager = Peer(bundle, compiled=False)

    def with_cudnn(enabled: bool) -> float:
        torch.backends.cuda.enable_cudnn_sdp(enabled)
        batches = list(eager.tokenize(texts[::4], 1024))
        return median_seconds(lambda: eager.score(batches), repeats=1)

    torch.backends.cuda.enable_cudnn_sdp(cudnn := min((False, True), key=with_cudnn))
    for name, peer in (("", eager), (", torch.compile", Peer(bundle, compiled=True))):
        whole, network = np.max([time_peer(peer, texts, size) for size in (256, 1024)], axis=0)
        note = f"cuDNN attention {'on' if cudnn else 'off'}"
        print(f"| transformers fp16{name} | {whole:,.0f} | {network:,.0f} | {note} |", flush=True)


def time_engine(name: str, folder: Path, texts: list[str]) -> None:
    start = time.perf_counter()
    engine = Engine(folder, "cuda")
    engine.warm_up()
    ready = time.perf_counter() - start
    error = largest_error(engine, folder, EDGES + texts[:3000])
    if not error <= TOLERANCE:
        raise SystemExit(f"{name}: a score is {error} away from the reference")
    bundle = Bundle.open(folder)
    tokens = bundle.spec.windows(bundle.encoder(), texts).tokens
    whole = len(texts) / median_seconds(lambda: engine.score(texts))
    network = len(texts) / median_seconds(lambda: engine._runner.submit(tokens)())
    one = median_seconds(lambda: engine.score(texts[:1]), repeats=101)
    batch = median_seconds(lambda: engine.score(texts[:64]), repeats=101)
    print(
        f"| {name} | {whole:,.0f} | {network:,.0f} | {tokens.lengths.mean():.0f} tokens a text; "
        f"1 text {one * 1e3:.2f} ms; 64 texts {batch * 1e3:.2f} ms; ready in {ready:.0f} s; "
        f"largest error {error:.4f} |",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", type=Path, help="a trained 12-layer bundle")
    parser.add_argument("--texts", type=Path, help="a CSV file with a TEXT column")
    parser.add_argument("--no-peers", action="store_true")
    arguments = parser.parse_args()
    if not torch.cuda.is_available():
        raise SystemExit("this check needs an NVIDIA GPU")

    texts = comments(arguments.texts)
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}, {len(texts):,} texts\n")
    print("| Engine | Texts/s | Without tokenizing | Notes |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        full = arguments.full or random_bert_base(Path(scratch))
        time_engine("modstream, 12 layers", full, texts)
        time_engine("modstream, bundled model", bundled_model(), texts)
        if not arguments.no_peers:
            time_peers(Bundle.open(full), texts)


if __name__ == "__main__":
    main()
