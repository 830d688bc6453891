"""Baselines with no encoder: the CNN head on random, Word2Vec or GloVe vectors."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers

from modstream.errors import InputError
from modstream.model.network import Network
from modstream.model.spec import Architecture, Spec
from modstream.scoring import Floats
from modstream.text.folding import HAN, fold
from modstream.text.normalize import Normalizer
from modstream.text.tokenizing import TextEncoder
from modstream.text.windows import Windowing
from modstream_trainer.models.model import Model

WIDTH = 256
LEARNING_RATE = 1e-3  # vectors, unlike a pretrained encoder, need large steps
COMMON_WORDS = 50_000  # taken from the top of a vectors file, whether or not training uses them
_MARKERS = ("[UNK]", "[CLS]", "[SEP]")
_SPREAD = 0.2


def vector_model(
    texts: Sequence[str],
    vectors: Path | None = None,
    outputs: int = 1,
    normalizer: Normalizer | None = None,
    **head: Any,
) -> Model:
    """An untrained model with a vocabulary from `texts`, and vectors from a file or at random.

    Chinese is read by character, unless the normaliser or the file calls for words.
    """
    normalizer = normalizer or Normalizer()
    if vectors and any(len(HAN.findall(word)) > 1 for word, _ in islice(_rows(vectors), 1000)):
        normalizer = replace(normalizer, segment_words=True)
    counts = Counter(word for words in split_words(texts, normalizer) for word in words)
    known = _read(vectors, counts) if vectors else {}
    # A word seen once teaches nothing; it is read as the shorter words or letters inside it.
    seen = [word for word, count in counts.items() if count > 1]
    words = dict.fromkeys([*_MARKERS, *known, *seen, *"".join(counts)])
    ids = {word: index for index, word in enumerate(words)}

    width = len(next(iter(known.values()))) if known else WIDTH
    shape = Architecture(len(ids), width, width, layers=0, **head)
    network = Network(shape, outputs)
    table = network.embeddings.words.weight.data.normal_(std=_SPREAD)
    if known:
        found = torch.from_numpy(np.stack(list(known.values())))
        table[[ids[word] for word in known]] = found * _SPREAD / found.std()
    spec = Spec(shape, Windowing(ids["[CLS]"], ids["[SEP]"]), normalizer)
    return Model(spec, TextEncoder(_tokenizer(ids, normalizer)), network)


def split_words(texts: Sequence[str], normalizer: Normalizer) -> Iterator[list[str]]:
    """Each text as the words that a vector model looks up."""
    tokenizer = _tokenizer({}, normalizer)
    for text in normalizer.many(texts):
        spaced = tokenizer.normalizer.normalize_str(text)
        yield [word for word, _ in tokenizer.pre_tokenizer.pre_tokenize_str(spaced)]


def _tokenizer(ids: dict[str, int], normalizer: Normalizer) -> Tokenizer:
    tokenizer = Tokenizer(models.WordPiece(ids, unk_token="[UNK]", continuing_subword_prefix=""))
    tokenizer.normalizer = normalizers.BertNormalizer(
        handle_chinese_chars=not normalizer.segment_words, lowercase=False
    )
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    return tokenizer


def _read(path: Path, wanted: Counter[str]) -> dict[str, Floats]:
    known: dict[str, Floats] = {}
    for rank, (spelling, numbers) in enumerate(_rows(path)):
        word = fold(spelling)
        if word and word not in known and (rank < COMMON_WORDS or word in wanted):
            try:
                known[word] = np.asarray_chkfinite(numbers.split(), np.float32)
            except ValueError:
                raise InputError(f"{path}: vector {rank + 1} is not a row of numbers") from None
    if len({len(vector) for vector in known.values()}) != 1:
        raise InputError(f"{path} must hold a word and the same count of numbers on every line")
    return known


def _rows(path: Path) -> Iterator[tuple[str, str]]:
    """Words with their numbers. Word2Vec's text format is GloVe's under a line of two sizes."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            for line in file:
                word, _, numbers = line.rstrip().replace("\t", " ").partition(" ")
                if " " in numbers:
                    yield word, numbers
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text: save the vectors in the text format") from None
