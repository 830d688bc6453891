"""The network, a BERT encoder under a head. Training, the CPU graph and the GPU all use it."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Self

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from modstream.model.bundle import WEIGHTS, Bundle
from modstream.model.layouts import Layout
from modstream.model.spec import Architecture

DROPOUT = 0.1
# Stored bundles rely on these three: to change one, first record it in `Architecture`.
EXIT_KERNEL, EXIT_FILTERS = 3, 96
LAST_HEAD_SHARE = 0.35
ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "gelu": functional.gelu,
    "gelu_new": partial(functional.gelu, approximate="tanh"),
    "relu": functional.relu,
    "tanh": torch.tanh,
}


class Embeddings(nn.Module):
    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        narrow = shape.embedding_width
        self.words = nn.Embedding(shape.vocabulary, narrow)
        self.positions = nn.Embedding(shape.positions, narrow) if shape.layers else None
        self.norm = nn.LayerNorm(narrow, shape.norm_epsilon) if shape.layers else nn.Identity()
        self.dropout = nn.Dropout(DROPOUT)
        self.widen = nn.Linear(narrow, shape.width) if narrow != shape.width else nn.Identity()

    def forward(self, ids: Tensor, layout: Layout) -> Tensor:
        vectors = self.words(ids)
        if self.positions is not None:
            vectors = vectors + self.positions(layout.positions())
        return self.widen(self.dropout(self.norm(vectors)))


class Layer(nn.Module):
    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        self.heads = (3, shape.heads, shape.width // shape.heads)
        self.qkv = nn.Linear(shape.width, 3 * shape.width)
        self.merge = nn.Linear(shape.width, shape.width)
        self.attention_norm = nn.LayerNorm(shape.width, shape.norm_epsilon)
        self.up = nn.Linear(shape.width, shape.feed_forward)
        self.activation = ACTIVATIONS[shape.activation]
        self.down = nn.Linear(shape.feed_forward, shape.width)
        self.output_norm = nn.LayerNorm(shape.width, shape.norm_epsilon)
        self.dropout = nn.Dropout(DROPOUT)

    def forward(self, x: Tensor, layout: Layout) -> Tensor:  # [..., tokens, width]
        attended = layout.attend(*self.qkv(x).unflatten(-1, self.heads).unbind(-3)).flatten(-2)
        x = self.attention_norm(x + self.dropout(self.merge(attended)))
        return self.output_norm(x + self.dropout(self.down(self.activation(self.up(x)))))


class CnnHead(nn.Module):
    """Convolutions of several widths, each a matrix product over neighbouring tokens."""

    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        self.reach = max(shape.kernels)
        self.convolutions = nn.ModuleList(
            nn.Linear(kernel * shape.width, shape.filters) for kernel in shape.kernels
        )
        self.width = len(shape.kernels) * shape.filters

    def activations(self, x: Tensor, layout: Layout) -> Tensor:  # [..., tokens, filters]
        taps = torch.cat([x, *(layout.ahead(x, step) for step in range(1, self.reach))], dim=-1)
        responses = [conv(taps[..., : conv.in_features]) for conv in self.convolutions]
        return torch.cat(responses, dim=-1).relu()

    def forward(self, x: Tensor, layout: Layout) -> Tensor:
        return layout.pool(self.activations(x, layout))


class FirstTokenHead(nn.Module):
    """The [CLS] vector, as it is (linear head) or through a hidden layer (MLP head)."""

    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        self.hidden = nn.Linear(shape.width, shape.width) if shape.head == "mlp" else None
        self.activation = ACTIVATIONS[shape.head_activation]
        self.width = shape.width

    def forward(self, x: Tensor, layout: Layout) -> Tensor:
        first = layout.first(x)
        return first if self.hidden is None else self.activation(self.hidden(first))


class Exit(nn.Module):
    """A small head on the embeddings or on an early layer."""

    def __init__(self, shape: Architecture, outputs: int) -> None:
        super().__init__()
        self.head = CnnHead(replace(shape, kernels=(EXIT_KERNEL,), filters=EXIT_FILTERS))
        self.classifier = nn.Linear(self.head.width, outputs)

    def forward(self, x: Tensor, layout: Layout) -> Tensor:
        return self.classifier(self.head(x, layout))


class Network(nn.Module):
    def __init__(self, shape: Architecture, outputs: int) -> None:
        super().__init__()
        self.embeddings = Embeddings(shape)
        self.layers = nn.ModuleList(Layer(shape) for _ in range(shape.layers))
        self.head = CnnHead(shape) if shape.head == "cnn" else FirstTokenHead(shape)
        self.dropout = nn.Dropout(DROPOUT)
        self.classifier = nn.Linear(self.head.width, outputs)
        self.exit_layers = shape.exits
        self.exits = nn.ModuleList(Exit(shape, outputs) for _ in shape.exits)

    @classmethod
    def from_bundle(cls, bundle: Bundle) -> Self:
        with torch.device("meta"):
            network = cls(bundle.spec.architecture, len(bundle.spec.labels))
        network.load_state_dict(load_file(bundle.folder / WEIGHTS), assign=True)
        return network.eval()

    def encode(self, ids: Tensor, layout: Layout) -> Tensor:
        return self.states(ids, layout)[-1]

    def classify(self, x: Tensor, layout: Layout) -> Tensor:
        return self.classifier(self.dropout(self.head(x, layout)))

    def forward(self, ids: Tensor, layout: Layout) -> Tensor:  # [texts, outputs], logits
        return self.by_depth(self.states(ids, layout), layout)[-1]

    def states(self, ids: Tensor, layout: Layout) -> list[Tensor]:
        """The token vectors before the first layer, and after each."""
        states = [self.embeddings(ids, layout)]
        for layer in self.layers:
            states.append(layer(states[-1], layout))
        return states

    def by_depth(self, states: list[Tensor], layout: Layout) -> list[Tensor]:
        """The answer at each early exit, and last the network's."""
        return answers([*self.exit_logits(states, layout), self.classify(states[-1], layout)])

    def exit_logits(self, states: list[Tensor], layout: Layout) -> list[Tensor]:
        exits = zip(self.exit_layers, self.exits, strict=True)
        return [head(states[layer], layout) for layer, head in exits]


def head_shares(exits: int) -> list[float]:
    """For each head, its share in the answer at its depth. The answer before it has the rest.

    An exit answers with the mean of the exits so far, and the network mixes in its last head.
    Heads err differently, so the mix is more often right than any one, and easier to foretell.
    """
    return [*(1 / heads for heads in range(1, exits + 1)), LAST_HEAD_SHARE if exits else 1]


def answers(head_logits: list[Tensor]) -> list[Tensor]:
    """The logits at each depth, from each head's own."""
    found = [head_logits[0].float()]
    for logits, share in zip(head_logits[1:], head_shares(len(head_logits) - 1)[1:], strict=True):
        found.append(found[-1].lerp(logits.float(), share))
    return found
