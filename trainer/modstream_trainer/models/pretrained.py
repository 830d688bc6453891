"""Hugging Face BERT-family checkpoints as this project's network."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
import transformers
from tokenizers import Tokenizer
from torch import Tensor

from modstream.errors import InputError
from modstream.model.layouts import Padded
from modstream.model.network import ACTIVATIONS, Network
from modstream.model.spec import Architecture, Spec
from modstream.text.normalize import Normalizer
from modstream.text.tokenizing import TextEncoder
from modstream.text.windows import Windowing
from modstream_trainer.models.model import Model, tensors

# Where each family keeps a layer's query, key and value, then the parts of `_LAYER_PARTS`.
_LAYER_PARTS = ("merge", "attention_norm", "up", "down", "output_norm")
_BERT = (
    "attention.self.query attention.self.key attention.self.value attention.output.dense "
    "attention.output.LayerNorm intermediate.dense output.dense output.LayerNorm"
)
_DISTILBERT = (
    "attention.q_lin attention.k_lin attention.v_lin attention.out_lin "
    "sa_layer_norm ffn.lin1 ffn.lin2 output_layer_norm"
)
_ALBERT = (
    "attention.query attention.key attention.value attention.dense "
    "attention.LayerNorm ffn ffn_output full_layer_layer_norm"
)
# Each family's sequence classifier: hidden layer, its activation, output layer.
_CLASSIFIERS = {
    "albert": ("albert.pooler", "tanh", "classifier"),
    "bert": ("bert.pooler.dense", "tanh", "classifier"),
    "camembert": ("classifier.dense", "tanh", "classifier.out_proj"),
    "distilbert": ("pre_classifier", "relu", "classifier"),
    "electra": ("classifier.dense", "gelu", "classifier.out_proj"),
    "ernie": ("ernie.pooler.dense", "tanh", "classifier"),
    "roberta": ("classifier.dense", "tanh", "classifier.out_proj"),
    "xlm-roberta": ("classifier.dense", "tanh", "classifier.out_proj"),
}
FAMILIES = tuple(_CLASSIFIERS)
_PROBE = "今天天气不错, how are you?"


def load_encoder(name: str, outputs: int = 1, **head: Any) -> Model:
    """The encoder `name` (hub name or folder) under a new head, set by `Architecture` fields."""
    source, tokenizer = download(transformers.AutoModel, name)
    return _convert(source, tokenizer, name, outputs, head)


def load_classifier(name: str) -> Model:
    """A sequence classifier that scores as it does in transformers. No label is yet sensitive."""
    source, tokenizer = download(transformers.AutoModelForSequenceClassification, name)
    config = source.config
    if not any("SequenceClassification" in kind for kind in config.architectures or ()):
        raise InputError(f"{name} is not a sequence classifier; train one from it with `fit`")
    hidden, activation, output = _CLASSIFIERS[config.model_type]
    head = {"head": "mlp", "head_activation": activation}
    model = _convert(source.base_model, tokenizer, name, config.num_labels, head)
    model.network.get_submodule("head.hidden").load_state_dict(_weights(source, hidden))
    model.network.classifier.load_state_dict(_weights(source, output))
    sigmoid = config.problem_type == "multi_label_classification" or config.num_labels == 1
    model.spec = replace(
        model.spec,
        windowing=replace(model.spec.windowing, size=model.spec.architecture.positions),
        normalizer=Normalizer(fold=False),
        task="multi-label" if sigmoid else "multi-class",
        labels=tuple(config.id2label[index] for index in range(config.num_labels)),
        sensitive=(),
    )
    return model


def download(loader: Any, name: str) -> tuple[Any, Any]:
    """A transformers model of a known family, and its tokenizer."""
    if name.startswith((".", "/")) and not Path(name).is_dir():
        raise InputError(f"there is no folder {name}")
    transformers.logging.set_verbosity_error()  # unused pre-training heads are expected
    transformers.logging.disable_progress_bar()
    try:
        family = transformers.AutoConfig.from_pretrained(name).model_type
        if family not in FAMILIES:
            raise InputError(f"{name} is a {family} model; use one of {', '.join(FAMILIES)}")
        source, found = loader.from_pretrained(name, dtype=torch.float32, output_loading_info=True)
        tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot load {name}: {str(error).splitlines()[0]}") from None
    # Transformers makes up whatever is missing: random weights, or a vocabulary of markers alone.
    if lacking := [key for key in found["missing_keys"] if "attention" in key]:
        raise InputError(f"{name} lacks weights, such as {min(lacking)}")
    if len(tokenizer) <= len(tokenizer.all_special_ids):
        raise InputError(f"{name} has no tokenizer files")
    return source.eval(), tokenizer


def _convert(source: Any, tokenizer: Any, name: str, outputs: int, head: dict[str, Any]) -> Model:
    config, weights = source.config, _encoder_weights(source)
    activation = getattr(config, "hidden_act", None) or config.activation
    if activation not in ACTIVATIONS:
        raise InputError(f"{name} uses the activation {activation}, which is not supported")
    shape = Architecture(
        vocabulary=weights["embeddings.words.weight"].shape[0],
        embedding_width=weights["embeddings.words.weight"].shape[1],
        width=config.hidden_size,
        layers=config.num_hidden_layers,
        heads=config.num_attention_heads,
        feed_forward=len(weights["layers.0.up.bias"]),
        positions=len(weights["embeddings.positions.weight"]),
        activation=activation,
        norm_epsilon=source.embeddings.LayerNorm.eps,
        **head,
    )
    network = Network(shape, outputs).eval()
    network.load_state_dict(network.state_dict() | weights)
    size = min(Windowing.size, shape.positions)
    overlap = size * Windowing.overlap // Windowing.size
    spec = Spec(shape, Windowing(tokenizer.cls_token_id, tokenizer.sep_token_id, size, overlap))
    encoder = TextEncoder(Tokenizer.from_str(tokenizer.backend_tokenizer.to_str()))
    model = Model(spec, encoder, network)

    ids, mask = tensors(model.windows([_PROBE]).tokens)
    with torch.no_grad():
        expected = source(input_ids=ids.long()).last_hidden_state
        if not torch.allclose(network.encode(ids, Padded(mask)), expected, atol=1e-3):
            raise InputError(f"{name} departs from the standard {config.model_type} architecture")
    return model


def _encoder_weights(source: Any) -> dict[str, Tensor]:
    embeddings, family = source.embeddings, source.config.model_type
    # RoBERTa counts positions from after its padding id.
    positions = embeddings.position_embeddings.weight[getattr(embeddings, "padding_idx", -1) + 1 :]
    # Every token has type 0 here, so that vector is added once and for all.
    for constant in ("token_type_embeddings", "task_type_embeddings"):
        if hasattr(embeddings, constant):
            positions = positions + getattr(embeddings, constant).weight[0]
    weights = {
        "embeddings.words.weight": embeddings.word_embeddings.weight,
        "embeddings.positions.weight": positions,
        **_weights(embeddings, "LayerNorm", "embeddings.norm."),
    }
    if source.config.hidden_size != positions.shape[1]:
        path = "encoder.embedding_hidden_mapping_in" if family == "albert" else "embeddings_project"
        weights |= _weights(source, path, "embeddings.widen.")

    if family == "albert":
        shared = source.encoder.albert_layer_groups[0].albert_layers[0]
        layers, paths = [shared] * source.config.num_hidden_layers, _ALBERT.split()
    elif family == "distilbert":
        layers, paths = source.transformer.layer, _DISTILBERT.split()
    else:
        layers, paths = source.encoder.layer, _BERT.split()
    for index, layer in enumerate(layers):
        for kind in ("weight", "bias"):
            parts = [_weights(layer, path)[kind] for path in paths[:3]]
            weights[f"layers.{index}.qkv.{kind}"] = torch.cat(parts)
        for part, path in zip(_LAYER_PARTS, paths[3:], strict=True):
            weights |= _weights(layer, path, f"layers.{index}.{part}.")
    return weights


def _weights(module: torch.nn.Module, path: str, prefix: str = "") -> dict[str, Tensor]:
    return module.get_submodule(path).state_dict(prefix=prefix)
