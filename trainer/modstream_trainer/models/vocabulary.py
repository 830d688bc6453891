"""A WordPiece vocabulary made to fit normalised Chinese forum text."""

from dataclasses import replace

import emoji
import torch
from pypinyin import Style, lazy_pinyin
from tokenizers import AddedToken, Tokenizer
from torch import Tensor, nn

from modstream.json_codec import from_json, to_json
from modstream.text.folding import HAN, fold
from modstream.text.tokenizing import HAN_BLOCK, TextEncoder
from modstream_trainer.models.model import Model


def sound(character: str) -> str:
    """Toneless pinyin."""
    return lazy_pinyin(character, Style.NORMAL)[0]


def fit_vocabulary(model: Model, texts: list[str]) -> None:
    """Drop tokens that normalised text never yields, and add those it lacks.

    Every emoji, and each unknown Han character in `texts`, becomes a token of its own. It starts
    from the vectors of its name or of its homophones. Other tokenizers lose no characters, and
    are left alone.
    """
    document = from_json(model.encoder.tokenizer.to_str())
    if document["model"]["type"] != "WordPiece":
        return
    old: dict[str, int] = document["model"]["vocab"]
    special = [token["content"] for token in document["added_tokens"]]
    words = model.network.embeddings.words.weight.detach()
    vectors = {
        t: words[old[t]] for t in sorted(old, key=old.__getitem__) if t in special or _reachable(t)
    }
    chinese = sum(map(bool, map(HAN.match, vectors))) > len(vectors) / 20  # English BERT has a few
    if chinese:
        vectors |= _homophone_vectors(vectors, set(fold("".join(texts))))
    pictures = _emoji_vectors(model, words, "zh" if chinese else "en")
    vectors |= {picture: vector for picture, vector in pictures.items() if picture not in vectors}

    ids = {token: index for index, token in enumerate(vectors)}
    document["model"]["vocab"] = ids
    document["post_processor"] = None
    for token in document["added_tokens"]:
        token["id"] = ids[token["content"]]
    tokenizer = Tokenizer.from_str(to_json(document).decode())
    # As added tokens they stand alone, even when typed against a letter or each other.
    tokenizer.add_tokens([AddedToken(picture, normalized=False) for picture in pictures])

    spec, renumber = model.spec, {old[token]: ids[token] for token in special}
    start, end = renumber[spec.windowing.start_id], renumber[spec.windowing.end_id]
    model.spec = replace(
        spec,
        architecture=replace(spec.architecture, vocabulary=len(ids)),
        windowing=replace(spec.windowing, start_id=start, end_id=end),
    )
    model.encoder = TextEncoder(tokenizer)
    table = torch.stack(list(vectors.values()))
    model.network.embeddings.words = nn.Embedding.from_pretrained(table, freeze=False)


def _reachable(token: str) -> bool:
    if token.startswith("[unused") or fold(token) != token:
        return False
    return not (token.startswith("##") and HAN.match(token[2:]))


def _homophone_vectors(vectors: dict[str, Tensor], used: set[str]) -> dict[str, Tensor]:
    alike: dict[str, list[Tensor]] = {}
    for token, vector in vectors.items():
        if len(token) == 1 and ord(token) in HAN_BLOCK:
            alike.setdefault(sound(token), []).append(vector)
    missing = sorted(c for c in used - vectors.keys() if ord(c) in HAN_BLOCK)
    return {c: torch.stack(alike[sound(c)]).mean(0) for c in missing if sound(c) in alike}


def _emoji_vectors(model: Model, words: Tensor, language: str) -> dict[str, Tensor]:
    pictures = sorted({p for p in map(fold, emoji.EMOJI_DATA) if len(p) == 1 and emoji.is_emoji(p)})
    names = [emoji.demojize(p, ("", ""), language).replace("_", " ") for p in pictures]
    spelled = model.encoder([fold(name) for name in names])
    parts = words[spelled.ids].split(spelled.lengths.tolist())
    return {picture: part.mean(0) for picture, part in zip(pictures, parts, strict=True)}
