"""The one training loop, behind `fit`, `distill` and `adapt`."""

import logging
import math
import pickle
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

import torch
from accelerate import Accelerator, DistributedDataParallelKwargs
from torch import Tensor, nn
from torch.utils.data import DataLoader
from tqdm import tqdm

from modstream.errors import InputError

WARM_UP_SHARE = 0.06
CHECKPOINT_STEPS = 500

logger = logging.getLogger(__name__)


class Batches(Protocol):
    """A batch is a function of its index alone, so a run can resume, and GPUs can share it."""

    per_epoch: int

    def __getitem__(self, index: int) -> tuple[Tensor, ...]: ...


@dataclass(frozen=True)
class Schedule:
    epochs: int = 3
    batch_size: int = 32
    learning_rate: float = 4e-5
    head_learning_rate: float = 1e-3  # for parts that start untrained
    accumulate: int = 1  # batches per step
    precision: str | None = None  # "no", "fp16" or "bf16"; default: bf16 on a GPU that has it
    patience: int = 2  # epochs without a better validation score before stopping
    seed: int = 0
    workers: int = 0  # processes that prepare batches
    checkpoint: Path | None = None  # written as training goes; resumed from when it exists
    identity: str = ""  # stands for the data and settings; a checkpoint of another is refused


@dataclass
class _Progress:
    identity: str
    step: int = 0
    best_score: float = -math.inf
    best_weights: dict[str, Tensor] = field(default_factory=dict)
    stale_epochs: int = 0


def train(
    objective: nn.Module,
    batches: Batches,
    schedule: Schedule,
    *,
    untrained: nn.Module | None = None,
    validate: Callable[[], float] | None = None,
) -> None:
    """Minimise `objective(*batch)`. With `validate` (higher is better), keep the best epoch."""
    accelerator = Accelerator(
        mixed_precision=schedule.precision or _default_precision(),
        kwargs_handlers=[DistributedDataParallelKwargs(find_unused_parameters=True)],
    )
    objective.to(accelerator.device)
    optimizer = _optimizer(objective, untrained, schedule)
    per_epoch = max(1, batches.per_epoch // (schedule.accumulate * accelerator.num_processes))
    steps = per_epoch * schedule.epochs
    identity = f"{schedule.identity} {steps} {accelerator.num_processes}"
    progress = _resume(schedule.checkpoint, identity, objective, optimizer)
    parallel, optimizer = accelerator.prepare(objective, optimizer)
    stream = _stream(batches, schedule, accelerator, range(progress.step, steps))

    bar = tqdm(
        initial=progress.step, total=steps, disable=not accelerator.is_main_process, mininterval=1
    )
    while progress.step < steps and progress.stale_epochs < schedule.patience:
        torch.manual_seed(hash((schedule.seed, progress.step, accelerator.process_index)))
        parallel.train()
        for group in optimizer.param_groups:
            group["lr"] = group["peak"] * _rate_share(progress.step, steps)
        for _ in range(schedule.accumulate):
            loss = parallel(*(part.to(accelerator.device) for part in next(stream)))
            accelerator.backward(loss / schedule.accumulate)
        accelerator.clip_grad_norm_(objective.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        progress.step += 1
        bar.update()

        epoch_ended = progress.step % per_epoch == 0
        if epoch_ended or progress.step % 50 == 0:
            if not loss.isfinite():
                raise InputError("the loss is no longer a number: lower the learning rate")
            bar.set_postfix(loss=f"{loss.item():.4f}", refresh=False)
        if epoch_ended and validate:
            # Processes must agree on when to stop, though their arithmetic may differ.
            score = accelerator.reduce(torch.tensor(validate(), device=accelerator.device), "mean")
            bar.clear()
            _record(progress, score.item(), objective)
        due = epoch_ended or progress.step % CHECKPOINT_STEPS == 0
        if due and schedule.checkpoint and accelerator.is_main_process:
            _save(schedule.checkpoint, objective, optimizer, progress)
    bar.close()
    objective.load_state_dict(progress.best_weights, strict=False)
    accelerator.unwrap_model(parallel, keep_fp32_wrapper=False).eval()


def _default_precision() -> str:
    if torch.cuda.is_available():
        return "bf16" if torch.cuda.is_bf16_supported(False) else "no"
    return "no"


def _rate_share(step: int, steps: int) -> float:
    """A linear rise, then a linear fall to zero."""
    return min((step + 1) / (WARM_UP_SHARE * steps + 1), (steps - step) / steps)


def _optimizer(
    objective: nn.Module, untrained: nn.Module | None, schedule: Schedule
) -> torch.optim.Optimizer:
    new = set(untrained.parameters()) if untrained else set()
    learning = _learning(objective).values()
    groups = [
        {"params": [p for p in learning if p not in new], "peak": schedule.learning_rate},
        {"params": [p for p in learning if p in new], "peak": schedule.head_learning_rate},
    ]
    return torch.optim.AdamW(groups, betas=(0.9, 0.98), weight_decay=0.01, fused=True)


def _stream(
    batches: Batches, schedule: Schedule, accelerator: Accelerator, steps: range
) -> Iterator[tuple[Tensor, ...]]:
    share = accelerator.num_processes
    per_step = schedule.accumulate * share
    mine = range(steps.start * per_step + accelerator.process_index, steps.stop * per_step, share)
    return iter(DataLoader(batches, None, sampler=mine, num_workers=schedule.workers))  # type: ignore[arg-type]


def _learning(objective: nn.Module) -> dict[str, nn.Parameter]:
    return {name: p for name, p in objective.named_parameters() if p.requires_grad}


def _record(progress: _Progress, score: float, objective: nn.Module) -> None:
    logger.info("Validation score after step %d: %.4f", progress.step, score)
    if score > progress.best_score:
        weights = {name: p.detach().cpu().clone() for name, p in _learning(objective).items()}
        progress.best_score, progress.best_weights, progress.stale_epochs = score, weights, 0
    else:
        progress.stale_epochs += 1


def _save(
    path: Path, objective: nn.Module, optimizer: torch.optim.Optimizer, progress: _Progress
) -> None:
    state = {"weights": _learning(objective), "optimizer": optimizer.state_dict()}
    path.parent.mkdir(parents=True, exist_ok=True)
    torch.save(state | {"progress": vars(progress)}, partial := Path(f"{path}.partial"))
    partial.replace(path)


def _resume(
    path: Path | None, identity: str, objective: nn.Module, optimizer: torch.optim.Optimizer
) -> _Progress:
    if not path or not path.exists():
        return _Progress(identity)
    try:
        state = torch.load(path, map_location="cpu", weights_only=True)
        progress = _Progress(**state["progress"])
    except (pickle.UnpicklingError, EOFError, LookupError, RuntimeError, TypeError):
        raise InputError(f"{path} is not a checkpoint, or is damaged: remove it") from None
    if progress.identity != identity:
        raise InputError(
            f"{path} is from a run with other data or settings: "
            "repeat that run to resume it, or remove the file to start again"
        )
    logger.info("Resuming after step %d", progress.step)
    objective.load_state_dict(state["weights"], strict=False)
    optimizer.load_state_dict(state["optimizer"])
    return progress
