"""Linear layers in 8-bit integers. Scales are fixed beforehand, so no batch can change them."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from modstream.model.network import CnnHead, Layer
from modstream.text.sequences import Sequences
from modstream_trainer.models.model import Model

_TINY = 1e-8
_SMOOTHING_STRENGTHS = (0.35, 0.5, 0.65, 0.8)
_SAMPLED_OUTPUTS = 128  # enough to compare the strengths
_SMOOTHING_MUST_GAIN = 1.5  # it costs one more pass over the inputs


@dataclass(frozen=True)
class Int8Linear:
    """`(round(x * smoothing / step) @ weight.T) * step * weight_steps + bias`.

    A head's convolutions share `smoothing`, `step` and `zero`, so each token is rounded once.
    """

    smoothing: Tensor | None  # [a token's channels]
    step: float
    zero: int  # the unsigned byte that stands for 0
    weight: Tensor  # int8 [outputs, inputs]
    weight_steps: Tensor  # [outputs]
    bias: Tensor
    noise: float  # the expected squared error of an output


class _Inputs(NamedTuple):
    """What a layer was seen to receive, per channel."""

    low: Tensor
    high: Tensor
    mean: Tensor
    variance: Tensor


@torch.no_grad()
def quantize(model: Model, windows: Sequences) -> dict[nn.Module, Int8Linear]:
    """The layers that run once per token, with ranges that hold everything in `windows`."""
    layers = _linears(model.network.layers)
    heads = [_linears(part) for part in model.network.modules() if isinstance(part, CnnHead)]
    seen = _observe(model, [*layers, *(head[0] for head in heads)], windows)
    rounded: dict[nn.Module, Int8Linear] = {}
    for layer in layers:
        rounded |= _least_noisy([layer], seen[layer])
    for head in heads:
        one_token = (figures[: model.spec.architecture.width] for figures in seen[head[0]])
        rounded |= _least_noisy(head, _Inputs(*one_token))
    for block in model.network.layers:
        assert isinstance(block, Layer)
        # Attention's averaging and ReLU both let a positive factor through.
        pairs = [(block.qkv, block.merge), (block.up, block.down)]
        for source, target in pairs if model.spec.architecture.activation == "relu" else pairs[:1]:
            rounded[source], rounded[target] = _smoothed_early(rounded[source], rounded[target])
    return rounded


def _linears(module: nn.Module) -> list[nn.Linear]:
    return [part for part in module.modules() if isinstance(part, nn.Linear)]


def _smoothed_early(source: Int8Linear, target: Int8Linear) -> tuple[Int8Linear, Int8Linear]:
    """`target` reads the last outputs of `source`, which can be smoothed there at no cost."""
    if target.smoothing is None:
        return source, target
    others = len(source.bias) - len(target.smoothing)
    factors = nn.functional.pad(target.smoothing, (others, 0), value=1)
    return (
        replace(source, weight_steps=source.weight_steps * factors, bias=source.bias * factors),
        replace(target, smoothing=None),
    )


def _observe(model: Model, layers: list[nn.Linear], windows: Sequences) -> dict[nn.Module, _Inputs]:
    batches: dict[nn.Module, list[Tensor]] = {layer: [] for layer in layers}

    def record(layer: nn.Module, inputs: tuple[Tensor]) -> None:
        x = inputs[0].flatten(0, -2).float()
        batches[layer].append(torch.stack([x.amin(0), x.amax(0), x.sum(0), x.square().sum(0)]))

    hooks = [layer.register_forward_pre_hook(record) for layer in layers]
    for length in np.unique(windows.lengths):  # so that no padding is measured
        model.window_logits(windows.take(np.flatnonzero(windows.lengths == length)))
    for hook in hooks:
        hook.remove()

    def summary(figures: list[Tensor]) -> _Inputs:
        lows, highs, sums, squares = torch.stack(figures, dim=1)
        mean = sums.sum(0) / len(windows.ids)
        variance = (squares.sum(0) / len(windows.ids) - mean**2).clamp(min=0)
        return _Inputs(lows.amin(0), highs.amax(0), mean, variance)

    return {layer: summary(figures) for layer, figures in batches.items()}


def _least_noisy(layers: list[nn.Linear], inputs: _Inputs) -> dict[nn.Module, Int8Linear]:
    """BERT has a few huge channels. SmoothQuant moves part of their size into the weights."""
    reach = torch.maximum(-inputs.low, inputs.high)
    # A channel that was quiet in the sample may not stay so: never amplify it.
    reach = reach.clamp(min=reach.median().clamp(min=_TINY))
    weight = torch.cat([layer.weight.reshape(-1, len(reach)) for layer in layers])
    pull = weight.abs().amax(0).clamp(min=_TINY)
    sample = weight[:: -(-len(weight) // _SAMPLED_OUTPUTS)]

    def noise(smoothing: Tensor | None) -> float:
        return _rounded(sample, sample.new_zeros(len(sample)), inputs, smoothing).noise

    best = min((pull ** (1 - s) / reach**s for s in _SMOOTHING_STRENGTHS), key=noise)
    smoothing = best if noise(best) * _SMOOTHING_MUST_GAIN < noise(None) else None
    return {layer: _rounded(layer.weight, layer.bias, inputs, smoothing) for layer in layers}


def _rounded(weight: Tensor, bias: Tensor, inputs: _Inputs, smoothing: Tensor | None) -> Int8Linear:
    tokens = weight.shape[1] // len(inputs.low)  # several for a convolution
    inputs = _Inputs(*(figures.repeat(tokens) for figures in inputs))
    factors = torch.ones_like(inputs.low) if smoothing is None else smoothing.repeat(tokens)
    low = (inputs.low * factors).min().clamp(max=0)
    step = ((inputs.high * factors).max().clamp(min=_TINY) - low) / 255
    exact = weight / factors
    weight_steps = _weight_steps(exact)
    integers = (exact / weight_steps[:, None]).round()
    error = (exact - integers * weight_steps[:, None]) * factors
    noise = step**2 / 12 * exact.square().sum(1) + error.square() @ inputs.variance
    return Int8Linear(
        smoothing,
        float(step),
        int((-low / step).round().nan_to_num()),
        integers.to(torch.int8),
        weight_steps,
        bias + error @ inputs.mean,
        float(noise.mean()),
    )


def _weight_steps(weight: Tensor) -> Tensor:
    """Processors without VNNI add each two neighbouring products in 16 bits, and saturate.

    With inputs up to 255, no sum overflows while each pair of weights adds up to at most 128.
    """
    pairs = nn.functional.pad(weight, (0, weight.shape[1] % 2)).unflatten(1, (-1, 2)).sum(2)
    return (torch.maximum(weight.abs().amax(1), pairs.abs().amax(1)) / 127).clamp(min=_TINY)
