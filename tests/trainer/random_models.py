"""Tiny untrained models that read as the bundled one does."""

from dataclasses import replace

import torch

from modstream.model.bundle import Bundle, bundled_model
from modstream.model.network import Network
from modstream.model.spec import Architecture, Spec
from modstream_trainer.models.model import Model


def random_model(**shape):
    bundle = Bundle.open(bundled_model())
    windowing = bundle.spec.windowing
    tiny = Architecture(
        bundle.spec.architecture.vocabulary, 32, 32, 2, 2, 48, windowing.size, "relu", filters=8
    )
    spec = Spec(replace(tiny, **shape), windowing)
    torch.manual_seed(0)
    return Model(spec, bundle.encoder(), Network(spec.architecture, 1).eval())
