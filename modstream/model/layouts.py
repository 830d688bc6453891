"""The two ways a batch lies in memory. Only these classes know where one text ends."""

from typing import Protocol

import torch
from torch import Tensor
from torch.nn import functional


class Layout(Protocol):
    def positions(self) -> Tensor:
        """Each token's index within its text."""

    def attend(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        """Attention within each text; all four are [..., tokens, heads, head width]."""

    def ahead(self, vectors: Tensor, steps: int) -> Tensor:
        """For each token, the vector `steps` further on, or zeros past the end of its text."""

    def pool(self, features: Tensor) -> Tensor:
        """Each text's maximum of features that are never negative."""

    def first(self, vectors: Tensor) -> Tensor:
        """Each text's first vector."""


class Padded:
    """[texts, longest], for training and the CPU graph."""

    def __init__(self, mask: Tensor) -> None:
        self.mask = mask

    def positions(self) -> Tensor:
        return torch.arange(self.mask.shape[1], device=self.mask.device)

    def attend(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        query, key, value = (part.transpose(1, 2) for part in (query, key, value))
        visible = self.mask[:, None, None, :]
        if query.is_cpu and query.dtype == torch.bfloat16:  # twice the fused kernel's speed
            scores = (query * query.shape[-1] ** -0.5) @ key.mT
            return (scores.masked_fill(~visible, -torch.inf).softmax(-1) @ value).transpose(1, 2)
        return functional.scaled_dot_product_attention(query, key, value, visible).transpose(1, 2)

    def ahead(self, vectors: Tensor, steps: int) -> Tensor:
        return functional.pad(vectors * self.mask[..., None], (0, 0, 0, steps))[:, steps:]

    def pool(self, features: Tensor) -> Tensor:
        return (features * self.mask[..., None]).amax(dim=1)

    def first(self, vectors: Tensor) -> Tensor:
        return vectors[:, 0]


class Packed:
    """[tokens], texts end to end with no padding, for the GPU. Shapes never depend on values."""

    def __init__(self, bounds: Tensor, tokens: int) -> None:
        """`bounds` are int32 [texts + 1], from 0. Each token past the last stands alone."""
        self.bounds = bounds
        self.index = torch.arange(tokens, device=bounds.device, dtype=bounds.dtype)
        owner = torch.searchsorted(bounds[1:-1], self.index, right=True)
        spare = self.index >= bounds[-1]
        self.starts = torch.where(spare, self.index, bounds[owner])  # of each token's text
        self.ends = torch.where(spare, self.index + 1, bounds[owner + 1])

    def positions(self) -> Tensor:
        return self.index - self.starts

    def attend(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        query, key, value = (part.transpose(0, 1) for part in (query, key, value))
        visible = self.starts[:, None] == self.starts
        return functional.scaled_dot_product_attention(query, key, value, visible).transpose(0, 1)

    def ahead(self, vectors: Tensor, steps: int) -> Tensor:
        return torch.where((self.index + steps < self.ends)[:, None], vectors.roll(-steps, 0), 0)

    def pool(self, features: Tensor) -> Tensor:
        return torch.segment_reduce(features, "max", offsets=self.bounds, unsafe=True, initial=0)

    def first(self, vectors: Tensor) -> Tensor:
        return vectors[self.bounds[:-1].clamp(max=len(vectors) - 1)]
