"""What every training run shares: its settings, its checkpoint, and the bundle that it saves."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path

import torch
from torch import nn

from modstream.model.bundle import file_digest
from modstream.runners.devices import usable_gpu
from modstream_trainer.export.staging import claim, staged
from modstream_trainer.models.model import Model
from modstream_trainer.training.loop import Schedule


@dataclass(frozen=True, kw_only=True)
class Run:
    """A setting left at None takes the default that suits the job."""

    out: Path
    epochs: int | None = None
    batch_size: int | None = None
    accumulate: int | None = None
    learning_rate: float | None = None
    precision: str | None = None
    patience: int | None = None
    seed: int = 0
    workers: int | None = None
    device: str | None = None  # "cuda" stops the run if there is no usable GPU
    cpu_graph: bool = True

    @property
    def checkpoint(self) -> Path:
        return Path(f"{self.out.resolve()}.checkpoint")

    def begin(self) -> None:
        """Find out now, not after hours of training, what would stop the run."""
        if self.device:
            usable_gpu(self.device)
        claim(self.out)
        torch.manual_seed(self.seed)

    def schedule(self, defaults: Schedule, start: nn.Module, data: Iterable[object]) -> Schedule:
        """These settings over `defaults`, with a checkpoint tied to them, `start` and `data`."""
        given = {field.name: getattr(self, field.name, None) for field in fields(Schedule)}
        schedule = replace(defaults, **{k: v for k, v in given.items() if v is not None})
        identity = hashlib.sha256(repr(replace(schedule, checkpoint=None, workers=0)).encode())
        for item in data:
            identity.update(ascii(item).encode())
        for weights in start.state_dict().values():
            identity.update(weights.cpu().contiguous().numpy())
        return replace(schedule, identity=identity.hexdigest())

    def save(self, model: Model, texts: Sequence[str]) -> None:
        """`texts`, like those that the model will score, fit the CPU graph's integers."""
        with staged(self.out) as folder:
            model.save(folder)
            if self.cpu_graph:
                from modstream_trainer.export.cpu_graph import add_cpu_graph  # needs ONNX

                add_cpu_graph(folder, texts)
        self.checkpoint.unlink(missing_ok=True)


def record_data(model: Model, paths: Iterable[Path]) -> None:
    """Note in the bundle the name and SHA-256 of each file, and of each file in a folder."""
    found = [
        (file.relative_to(path.parent).as_posix(), file_digest(file))
        for path in paths
        for file in (sorted(path.rglob("*")) if path.is_dir() else [path])
        if file.is_file()
    ]
    model.spec = replace(model.spec, data=tuple(dict.fromkeys((*model.spec.data, *found))))
