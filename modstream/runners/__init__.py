"""Runners execute a bundle's network on one kind of device."""

from collections.abc import Callable
from typing import Protocol

from modstream.errors import InputError
from modstream.model.bundle import Bundle
from modstream.runners.cores import usable_cores
from modstream.scoring import Floats
from modstream.text.sequences import Sequences


class Runner(Protocol):
    """Thread-safe. A window's result does not depend on the windows sent with it."""

    def submit(self, windows: Sequences) -> Callable[[], Floats]:
        """Start on the windows. The result waits for their logits, [windows, labels]."""

    def activations(self, windows: Sequences) -> Floats:
        """The CNN head's features before pooling, [tokens, filters]."""

    def warm_up(self) -> None:
        """Do now whatever would slow the first requests."""


def turn_tokens(device: str) -> int:
    """As much work as fills the device for some tens of milliseconds."""
    return 2048 * usable_cores() if device == "cpu" else 131_072


def open_runner(bundle: Bundle, device: str, early_exit: bool = True) -> Runner:
    """A GPU runs every layer, whatever `early_exit` says."""
    if device == "cpu":
        from modstream.runners.cpu import CpuRunner

        return CpuRunner(bundle, early_exit)
    if device.partition(":")[0] != "cuda":
        raise InputError(f"unknown device {device!r}: use cpu, cuda or cuda:N")
    try:
        from modstream.runners.gpu import GpuRunner
    except ModuleNotFoundError as error:
        raise InputError(f"scoring on a GPU needs {error.name}: install modstream[gpu]") from None
    return GpuRunner(bundle, device)
