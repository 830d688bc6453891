"""The ordinary ways of serving BERT on a CPU, each with a bundle's own weights."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
import transformers
from tokenizers import Tokenizer
from tokenizers.processors import BertProcessing
from torch import Tensor, nn

from benchmarks.measuring import cached, timed
from benchmarks.texts import RUN
from modstream.model.bundle import TOKENIZER, Bundle
from modstream.model.layouts import Padded
from modstream.model.network import Network
from modstream.runners.cores import usable_cores
from modstream.runners.onnx_runtime import onnxruntime
from modstream.scoring import Floats
from modstream_trainer.models.pretrained import _BERT, _LAYER_PARTS

# OpenVINO and NNCF report usage to their maker, unless this module cannot be imported.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]

Batch = dict[str, np.ndarray]
Infer = Callable[[Batch], Floats]


class Setting(NamedTuple):
    batch: int  # texts
    threads: int  # per batch; the other cores work on other batches

    def __str__(self) -> str:
        return f"batches of {self.batch}, {self.threads} thread{'s' * (self.threads > 1)} each"


SETTINGS = (Setting(1, 1), Setting(RUN, 1), Setting(RUN, usable_cores()))


class Classifier(nn.Module):
    """transformers' BertModel under the bundle's head."""

    def __init__(self, bundle: Bundle) -> None:
        super().__init__()
        shape, self.network = bundle.spec.architecture, Network.from_bundle(bundle).float()
        config = transformers.BertConfig(
            vocab_size=shape.vocabulary,
            hidden_size=shape.width,
            num_hidden_layers=shape.layers,
            num_attention_heads=shape.heads,
            intermediate_size=shape.feed_forward,
            max_position_embeddings=shape.positions,
            hidden_act=shape.activation,
            type_vocab_size=1,
        )
        self.bert = transformers.BertModel(config, add_pooling_layer=False)
        self.bert.load_state_dict(dict(self._renamed_weights()))
        self.eval()

    def _renamed_weights(self) -> Iterator[tuple[str, Tensor]]:
        ours = self.network.state_dict()
        yield "embeddings.word_embeddings.weight", ours["embeddings.words.weight"]
        yield "embeddings.position_embeddings.weight", ours["embeddings.positions.weight"]
        yield "embeddings.token_type_embeddings.weight", ours["embeddings.words.weight"][:1] * 0
        for kind in ("weight", "bias"):
            yield f"embeddings.LayerNorm.{kind}", ours[f"embeddings.norm.{kind}"]
            for index in range(len(self.network.layers)):
                qkv, *rest = (ours[f"layers.{index}.{p}.{kind}"] for p in ("qkv", *_LAYER_PARTS))
                for path, value in zip(_BERT.split(), [*qkv.chunk(3), *rest], strict=True):
                    yield f"encoder.layer.{index}.{path}.{kind}", value

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        vectors = self.bert(input_ids, attention_mask).last_hidden_state
        return self.network.classify(vectors, Padded(attention_mask.bool()))


class Peers:
    def __init__(self, bundle: Bundle, calibration: Sequence[str]) -> None:
        self._bundle, self._calibration = bundle, calibration
        self._classifier, windowing = Classifier(bundle), bundle.spec.windowing
        self._tokenizer = Tokenizer.from_file(str(bundle.folder / TOKENIZER))
        markers = ("[SEP]", windowing.end_id), ("[CLS]", windowing.start_id)
        self._tokenizer.post_processor = BertProcessing(*markers)
        self._tokenizer.enable_padding()
        self._tokenizer.enable_truncation(windowing.size)

    def best(
        self, start: Callable[[int], Infer], texts: Sequence[str]
    ) -> tuple[Floats, float, Setting]:
        """Probabilities, seconds and setting of the fastest pass. `texts` are in length order."""
        passes = []
        for setting in SETTINGS:
            infer = start(setting.threads)
            self._score(infer, setting, texts[-2 * RUN :])
            passes.append((*timed(self._score, infer, setting, texts), setting))
        return min(passes, key=lambda each: each[1])

    def transformers(self, threads: int) -> Infer:
        bf16 = torch.cpu.get_capabilities().get("avx512_bf16", False)

        def infer(batch: Batch) -> Floats:
            torch.set_num_threads(threads)
            with torch.inference_mode(), torch.autocast("cpu", torch.bfloat16, enabled=bf16):
                return self._classifier(*map(torch.from_numpy, batch.values())).float().numpy()

        return infer

    def onnx_runtime(self, threads: int) -> Infer:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        session = onnxruntime.InferenceSession(
            cached(self._bundle, "int8.onnx", self._to_int8), options
        )
        return lambda batch: session.run(None, batch)[0]

    def openvino(self, threads: int) -> Infer:
        import openvino

        streams = {"NUM_STREAMS": usable_cores() // threads, "PERFORMANCE_HINT": "THROUGHPUT"}
        path = cached(self._bundle, "int8.xml", self._to_openvino)
        model = openvino.Core().compile_model(path, "CPU", streams)
        return lambda batch: model.create_infer_request().infer(batch)[0]

    def _score(self, infer: Infer, setting: Setting, texts: Sequence[str]) -> Floats:
        size = setting.batch
        batches = (self._encode(texts[at : at + size]) for at in range(0, len(texts), size))
        with ThreadPoolExecutor(usable_cores() // setting.threads) as pool:
            return self._bundle.spec.probabilities(np.concatenate(list(pool.map(infer, batches))))

    def _encode(self, texts: Sequence[str]) -> Batch:
        rows = self._tokenizer.encode_batch([self._bundle.spec.normalizer(t) for t in texts])
        return {
            "input_ids": np.array([row.ids for row in rows]),
            "attention_mask": np.array([row.attention_mask for row in rows]),
        }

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

        fused = optimize_model(os.fspath(cached(self._bundle, "float.onnx", self._to_onnx)), "bert")
        options = {"DefaultTensorType": onnx.TensorProto.FLOAT}
        # Without 7-bit weights, processors that lack VNNI saturate.
        quantize_dynamic(
            fused.model, path, per_channel=True, reduce_range=True, extra_options=options
        )

    def _to_openvino(self, path: Path) -> None:
        import nncf
        import openvino

        example = tuple(map(torch.from_numpy, self._encode(self._calibration[:2]).values()))
        free = dict.fromkeys((0, 1), torch.export.Dim.DYNAMIC)
        program = torch.export.export(self._classifier, example, dynamic_shapes=(free, free))
        samples = nncf.Dataset([self._encode([text]) for text in self._calibration])
        quantized = nncf.quantize(
            openvino.convert_model(program),
            samples,
            model_type=nncf.ModelType.TRANSFORMER,
            subset_size=len(self._calibration),
            advanced_parameters=nncf.AdvancedQuantizationParameters(
                overflow_fix=nncf.OverflowFix.ENABLE
            ),
        )
        openvino.save_model(quantized, path)
