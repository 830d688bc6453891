"""Finds a GPU that works, or says why there is none."""

import torch

from modstream.errors import InputError


def usable_gpu(name: str) -> torch.device:
    """`name` is `cuda` or `cuda:N`. Raises `InputError`."""
    try:
        device = torch.device(name)
        # Counting devices is not enough: that also succeeds under a driver that is too old.
        torch.ones(1, device=device).item()
    except (AssertionError, RuntimeError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"no usable GPU {name} for torch {torch.__version__}: {cause}") from None
    return device
