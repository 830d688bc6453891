"""The untrained model that `fit` starts from."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from modstream.errors import InputError
from modstream.model.bundle import FULL_STAGE, MANIFEST
from modstream.model.network import Network
from modstream.model.spec import Spec
from modstream.text.normalize import Normalizer
from modstream_trainer.data.labels import Labels
from modstream_trainer.models.model import Model
from modstream_trainer.models.vectors import vector_model

DEFAULT_ENCODER = "google-bert/bert-base-chinese"
RANDOM = "random"


def new_model(
    source: str | Path,
    labels: Labels,
    texts: Sequence[str],
    normalizer: Normalizer,
    **head: Any,
) -> Model:
    """A new head on `source`: an encoder's hub name or folder, a bundle, vectors, or `random`."""
    outputs, path = len(labels.names), Path(source)
    if source == RANDOM or path.is_file():
        model = vector_model(texts, None if source == RANDOM else path, outputs, normalizer, **head)
    elif (path / MANIFEST).is_file():
        model = _under_new_head(Model.load(path), outputs, head)
    else:
        # These import transformers, which takes seconds.
        from modstream_trainer.models.pretrained import load_encoder
        from modstream_trainer.models.vocabulary import fit_vocabulary

        model = load_encoder(str(source), outputs, **head)
        fit_vocabulary(model, list(texts))
    spec = model.spec
    if not spec.architecture.layers and spec.architecture.head != "cnn":
        raise InputError("word vectors need the CNN head")
    by_word = normalizer.segment_words or spec.normalizer.segment_words
    model.spec = Spec(
        spec.architecture,
        spec.windowing,
        replace(
            normalizer,
            fold=spec.normalizer.fold,
            segment_words=by_word,
            undisguise=spec.normalizer.fold,
        ),
        labels.task,
        labels.names,
        labels.sensitive,
    )
    return model


def single_stage(folder: Path) -> Model:
    model = Model.load(folder)
    if model.spec.unsure:
        raise InputError(f"{folder} has two stages: use its full model, {folder / FULL_STAGE}")
    return model


def _under_new_head(model: Model, outputs: int, head: dict[str, Any]) -> Model:
    shape = replace(model.spec.architecture, exits=(), **head)
    network = Network(shape, outputs)
    network.embeddings, network.layers = model.network.embeddings, model.network.layers
    return Model(replace(model.spec, architecture=shape), model.encoder, network)
