"""Random changes to a batch, so that a model leans on no one token or position."""

from dataclasses import dataclass

import torch
from torch import Tensor

from modstream.model.layouts import Padded
from modstream.text.windows import Windowing


@dataclass(frozen=True)
class Noise:
    swapped: float = 0.0  # the share of tokens that are swapped for others of the batch
    shifted: float = 0.0  # the share of batches whose texts start anywhere in the window

    def __call__(self, ids: Tensor, mask: Tensor, windowing: Windowing) -> tuple[Tensor, Padded]:
        if self.swapped:
            inner = mask & (ids != windowing.start_id) & (ids != windowing.end_id)
            others = ids.flatten()[torch.randint(ids.numel(), ids.shape, device=ids.device)]
            chosen = torch.rand(ids.shape, device=ids.device) < self.swapped
            ids = torch.where(inner & chosen, others, ids)
        if self.shifted and torch.rand(()) < self.shifted:
            return ids, _Shifted(mask, windowing.size - ids.shape[1])
        return ids, Padded(mask)


NO_NOISE = Noise()


class _Shifted(Padded):
    """Most texts are short, and would leave the last positions, where long posts end, untrained."""

    def __init__(self, mask: Tensor, room: int) -> None:
        super().__init__(mask)
        spill = room // 8  # so that the window's two ends are drawn often
        drawn = torch.randint(-spill, room + spill + 1, (len(mask), 1), device=mask.device)
        self._starts = drawn.clamp(0, room)

    def positions(self) -> Tensor:
        return self._starts + super().positions()
