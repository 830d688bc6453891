"""A model as the trainer holds it: a spec, a tokenizer and a PyTorch network."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import torch
from safetensors.torch import save_file

from modstream.model.bundle import TOKENIZER, WEIGHTS, Bundle
from modstream.model.layouts import Padded
from modstream.model.network import Network
from modstream.model.spec import Spec
from modstream.scoring import Floats
from modstream.text.sequences import Sequences
from modstream.text.tokenizing import TextEncoder
from modstream.text.windows import Windows

# Batches of ever-changing shapes would otherwise leave GPU memory in unusable fragments.
os.environ.setdefault("PYTORCH_CUDA_ALLOC_CONF", "expandable_segments:True")
# cuDNN's attention makes a new plan for each batch shape, and every batch has its own.
torch.backends.cuda.enable_cudnn_sdp(False)


def default_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def tensors(windows: Sequences) -> tuple[torch.Tensor, torch.Tensor]:
    ids, mask = windows.padded()
    return torch.from_numpy(ids), torch.from_numpy(mask)


@dataclass
class Model:
    spec: Spec
    encoder: TextEncoder
    network: Network

    @classmethod
    def load(cls, folder: Path) -> Self:
        bundle = Bundle.open(folder)
        network = Network.from_bundle(bundle).float().to(default_device())
        return cls(bundle.spec, bundle.encoder(), network)

    def save(self, folder: Path) -> Bundle:
        """Write a bundle that lacks only its CPU graph: enough to train on, or to run on a GPU."""
        folder.mkdir(parents=True, exist_ok=True)
        weights = {name: value.half().cpu() for name, value in self.network.state_dict().items()}
        save_file(weights, folder / WEIGHTS)
        (folder / WEIGHTS).chmod(0o644)  # safetensors keeps it private, and Triton is another user
        self.encoder.tokenizer.save(str(folder / TOKENIZER), pretty=False)
        return Bundle.seal(folder, self.spec)

    def windows(self, texts: Sequence[str]) -> Windows:
        return self.spec.windows(self.encoder, texts)

    def window_logits(self, windows: Sequences) -> Floats:
        return self.window_logits_by_depth(windows)[-1]

    @torch.no_grad()
    def window_logits_by_depth(self, windows: Sequences) -> Floats:
        """[early exits + 1, windows, labels]."""
        device = self.network.classifier.weight.device
        on_gpu = device.type == "cuda"
        self.network.eval()
        logits = np.empty(
            (len(self.network.exits) + 1, len(windows), len(self.spec.labels)), np.float32
        )
        for rows in windows.similar_lengths(32_768 if on_gpu else 2_048):
            ids, mask = (part.to(device) for part in tensors(windows.take(rows)))
            with torch.autocast("cuda", torch.float16, enabled=on_gpu):
                found = self.network.by_depth(self.network.states(ids, Padded(mask)), Padded(mask))
            logits[:, rows] = torch.stack(found).float().cpu().numpy()
        return logits

    def logits(self, texts: Sequence[str]) -> Floats:
        windows = self.windows(texts)
        return self.spec.text_logits(self.window_logits(windows.tokens), windows)

    def probabilities(self, texts: Sequence[str]) -> Floats:
        """The reference that every engine is checked against, [texts, labels]."""
        return self.spec.probabilities(self.logits(texts))
