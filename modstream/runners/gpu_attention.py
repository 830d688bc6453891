"""Attention over packed texts, as one kernel whose grid depends only on the number of tokens.

Library kernels give each text tiles of 128 tokens, mostly empty for comments. Here a tile spans
neighbouring texts and a mask keeps them apart.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

from modstream.model.layouts import Packed

QUERIES, KEYS, WARPS, STAGES = 64, 32, 4, 3
_LOG2_E = 1.4426950408889634


@triton.jit  # type: ignore[untyped-decorator]
def _attend(  # type: ignore[no-untyped-def]
    query, key, value, out, starts, ends, tokens,
    STRIDE: tl.constexpr, HEADS: tl.constexpr, WIDTH: tl.constexpr, SCALE: tl.constexpr,
    COLUMNS: tl.constexpr, QUERIES: tl.constexpr, KEYS: tl.constexpr,
):  # fmt: skip
    head, tile = tl.program_id(0), tl.program_id(1)
    rows = tl.minimum(tile * QUERIES + tl.arange(0, QUERIES), tokens - 1)
    columns = head * WIDTH + tl.arange(0, COLUMNS)[None, :]
    in_head = tl.arange(0, COLUMNS)[None, :] < WIDTH
    start, end = tl.load(starts + rows), tl.load(ends + rows)
    q = tl.load(query + rows[:, None] * STRIDE + columns, in_head, 0.0)

    # Softmax with a running peak and total, one tile of keys at a time.
    peak = tl.full([QUERIES], -1e30, tl.float32)
    total = tl.zeros([QUERIES], tl.float32)
    mixed = tl.zeros([QUERIES, COLUMNS], tl.float32)
    stop = tl.max(end)
    for first in range(tl.min(start), stop, KEYS):
        keys = first + tl.arange(0, KEYS)
        present = (keys[:, None] < stop) & in_head
        k = tl.load(key + keys[:, None] * STRIDE + columns, present, 0.0)
        v = tl.load(value + keys[:, None] * STRIDE + columns, present, 0.0)
        visible = (keys[None, :] >= start[:, None]) & (keys[None, :] < end[:, None])
        scores = tl.where(visible, tl.dot(q, tl.trans(k)) * SCALE, -float("inf"))
        new_peak = tl.maximum(peak, tl.max(scores, 1))
        weights, fade = tl.exp2(scores - new_peak[:, None]), tl.exp2(peak - new_peak)
        total = total * fade + tl.sum(weights, 1)
        mixed = tl.dot(weights.to(v.dtype), v, mixed * fade[:, None])
        peak = new_peak
    result = (mixed / total[:, None]).to(q.dtype)
    tl.store(out + rows[:, None] * (HEADS * WIDTH) + columns, result, in_head)


class KernelPacked(Packed):
    """Zero times NaN is NaN, so a text that overflows can spoil others in its tile."""

    def attend(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        tokens, heads, width = query.shape
        out = torch.empty(query.shape, dtype=query.dtype, device=query.device)
        _attend[heads, triton.cdiv(tokens, QUERIES)](
            query, key, value, out, self.starts, self.ends, tokens,
            query.stride(0), heads, width, _LOG2_E * width**-0.5,
            max(16, triton.next_power_of_2(width)), QUERIES, KEYS,
            num_warps=WARPS, num_stages=STAGES,
        )  # fmt: skip
        return out
