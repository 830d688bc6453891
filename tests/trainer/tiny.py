"""Data that a model learns in a second, and Hugging Face checkpoints that need no download."""

import csv
import random
import string

import torch
import transformers

PLAIN = "今天气不错我们去吃饭看电影这个很好你是"
WORDS = {"normal": "", "insult": "蠢货", "threat": "杀了"}
QUICK = "--epochs 6 --learning-rate 0.005 --filters 16"
_MARKERS = ["[CLS]", "[PAD]", "[SEP]", "[UNK]", "[MASK]"]
_LETTERS = [*string.ascii_lowercase, *(f"##{letter}" for letter in string.ascii_lowercase)]
_TOKENS = [*_MARKERS, *PLAIN, *"".join(WORDS.values()), *",。?", *_LETTERS]
_SHAPES = {
    "albert": {"embedding_size": 16},
    "distilbert": {"hidden_dim": 48},
    "electra": {"embedding_size": 16},
    "ernie": {"use_task_id": True},
}


def comments(count, kinds=("normal", "insult"), seed=0):
    """Rows whose `kind` shows in one word."""
    rng, rows = random.Random(seed), []
    for index in range(count):
        kind = kinds[index % len(kinds)]
        parts = rng.choices(PLAIN, k=rng.randint(5, 10))
        parts.insert(rng.randint(0, len(parts)), WORDS[kind])
        rows.append({"text": "".join(parts), "label": int(kind != "normal"), "kind": kind})
    return rows


def write_csv(path, rows):
    with open(path, "w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return path


def checkpoint(folder, family, loader, **settings):
    shape = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
    config = transformers.AutoConfig.for_model(
        family,
        vocab_size=len(_TOKENS),
        intermediate_size=48,
        max_position_embeddings=66,
        pad_token_id=_TOKENS.index("[PAD]"),
        **shape | _SHAPES.get(family, {}) | settings,
    )
    torch.manual_seed(0)
    getattr(transformers, loader).from_config(config).save_pretrained(folder)

    vocabulary = {token: index for index, token in enumerate(_TOKENS)}
    transformers.BertTokenizer(vocab=vocabulary).save_pretrained(folder)
    return folder
