"""BERT-base on the usual engines for a CPU. Its head is untrained, which does not change speed."""

import os
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from queue import SimpleQueue
from typing import NamedTuple

import numpy as np
import platformdirs
import torch
import transformers
from torch import Tensor, nn

from benchmarks.measuring import timed
from modstream.runners.cores import usable_cores
from modstream.runners.onnx_runtime import onnxruntime
from modstream.scoring import Floats

# OpenVINO and NNCF report usage to their maker, unless this module cannot be imported.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]

ENCODER = "google-bert/bert-base-chinese"
LABELS = 6
RUN = 8  # texts of similar length
CALIBRATION_TEXTS = 32

Batch = dict[str, np.ndarray]
Infer = Callable[[Batch], Floats]


class Setting(NamedTuple):
    batch: int  # texts
    threads: int  # per batch; the other cores work on other batches


SETTINGS = (Setting(1, 1), Setting(RUN, 1), Setting(RUN, usable_cores()))


class Classifier(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.bert = transformers.BertForSequenceClassification.from_pretrained(
            ENCODER, num_labels=LABELS
        )
        self.eval()

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        return self.bert(input_ids, attention_mask).logits


class Peers:
    """Converted models take minutes to make, and are kept in the user's cache folder."""

    def __init__(self, calibration: Sequence[str]) -> None:
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        self._calibration = calibration[:CALIBRATION_TEXTS]
        self._tokenizer = transformers.AutoTokenizer.from_pretrained(ENCODER)
        self.engines: dict[str, Callable[[int], Infer]] = {
            "OpenVINO int8": self._openvino,
            "ONNX Runtime int8": self._onnx_runtime,
            "transformers": self._transformers,
        }

    def rates(self, engine: str, files: Sequence[Sequence[str]], sample: int) -> list[float]:
        """Texts a second for each file, at its best setting, from about `sample` of its texts."""
        samples = [self._sample(texts, sample) for texts in files]
        best = np.zeros(len(files))
        for setting in SETTINGS:
            infer = self.engines[engine](setting.threads)
            infer(self._encode(["好"]))  # OpenVINO can deadlock if two threads make the first call
            for some, _ in samples:  # kernels are compiled for each shape when it first comes
                self._score(infer, setting, some)
            rates = [worth / timed(self._score, infer, setting, some)[1] for some, worth in samples]
            best = np.maximum(best, rates)
        return best.tolist()

    def _sample(self, texts: Sequence[str], count: int) -> tuple[list[str], float]:
        """Evenly spaced runs of the texts, longest first, and how many average texts they equal.

        Their batches pad as little as those of the whole file would, sorted by length.
        """
        lengths = np.array(self._tokenizer(list(texts), truncation=True, return_length=True).length)
        runs = max(count // RUN, 1)
        starts = ((np.arange(runs) + 0.5) * (len(texts) - RUN) / runs).astype(int)
        rows = np.argsort(-lengths, kind="stable")[(starts[:, None] + np.arange(RUN)).ravel()]
        return [texts[row] for row in rows], lengths[rows].sum() / lengths.mean()

    def _score(self, infer: Infer, setting: Setting, texts: Sequence[str]) -> None:
        size = setting.batch
        batches = (self._encode(texts[at : at + size]) for at in range(0, len(texts), size))
        with ThreadPoolExecutor(usable_cores() // setting.threads) as pool:
            list(pool.map(infer, batches))

    def _encode(self, texts: Sequence[str]) -> Batch:
        rows = self._tokenizer(list(texts), padding=True, truncation=True)
        return {name: np.array(rows[name]) for name in ("input_ids", "attention_mask")}

    @cached_property
    def _classifier(self) -> Classifier:
        return Classifier()

    def _transformers(self, threads: int) -> Infer:
        bf16 = torch.cpu.get_capabilities().get("avx512_bf16", False)
        classifier = Classifier().to(torch.bfloat16 if bf16 else torch.float32)

        def infer(batch: Batch) -> Floats:
            torch.set_num_threads(threads)
            with torch.inference_mode():
                return classifier(*map(torch.from_numpy, batch.values())).float().numpy()

        return infer

    def _onnx_runtime(self, threads: int) -> Infer:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        session = onnxruntime.InferenceSession(_cached("int8.onnx", self._to_int8), options)
        return lambda batch: session.run(None, batch)[0]

    def _openvino(self, threads: int) -> Infer:
        import openvino

        streams = {"NUM_STREAMS": usable_cores() // threads, "PERFORMANCE_HINT": "THROUGHPUT"}
        path = _cached("int8.xml", self._to_openvino)
        model = openvino.Core().compile_model(path, "CPU", streams)
        requests = SimpleQueue[openvino.InferRequest]()
        for _ in range(usable_cores() // threads):
            requests.put(model.create_infer_request())

        def infer(batch: Batch) -> Floats:
            logits = (request := requests.get()).infer(batch)[0]
            requests.put(request)
            return logits

        return infer

    def _to_onnx(self, path: Path) -> None:
        example = self._encode(self._calibration[:2])
        torch.onnx.export(
            self._classifier,
            tuple(map(torch.from_numpy, example.values())),
            path,
            input_names=list(example),
            dynamic_axes={name: {0: "texts", 1: "tokens"} for name in example},
            dynamo=False,
        )

    def _to_int8(self, path: Path) -> None:
        """ONNX Runtime's recipe for BERT: its transformer optimiser, then dynamic quantisation."""
        import onnx
        from onnxruntime.quantization import quantize_dynamic
        from onnxruntime.transformers.optimizer import optimize_model

        fused = optimize_model(os.fspath(_cached("float.onnx", self._to_onnx)), "bert")
        options = {"DefaultTensorType": onnx.TensorProto.FLOAT}
        quantize_dynamic(fused.model, path, per_channel=True, extra_options=options)

    def _to_openvino(self, path: Path) -> None:
        import nncf
        import openvino

        example = tuple(map(torch.from_numpy, self._encode(self._calibration[:2]).values()))
        free = dict.fromkeys((0, 1), torch.export.Dim.DYNAMIC)
        program = torch.export.export(self._classifier, example, dynamic_shapes=(free, free))
        quantized = nncf.quantize(
            openvino.convert_model(program),
            nncf.Dataset([self._encode([text]) for text in self._calibration]),
            model_type=nncf.ModelType.TRANSFORMER,
            subset_size=len(self._calibration),
        )
        openvino.save_model(quantized, path)


def _cached(name: str, write: Callable[[Path], object]) -> Path:
    path = platformdirs.user_cache_path("modstream") / "benchmarks" / ENCODER / name
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        write(path)
    return path
