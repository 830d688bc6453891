"""Normalised texts to token ids."""

from collections.abc import Sequence
from itertools import chain

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer, normalizers, pre_tokenizers

from modstream.text.sequences import Ints, Sequences, starts_of

HAN_BLOCK = range(0x4E00, 0xA000)
_PUNCTUATION = ',。!?:;"、()《》，！？：；'
_IN_RUN = -1  # in the table: this character goes through the tokenizer
_REMEMBERED_RUNS, _LONGEST_REMEMBERED = 30_000, 24


class TextEncoder:
    """Gives the ids that `tokenizer` would, without its markers, several times faster on Chinese.

    BERT makes each Han character and punctuation mark a token, whatever stands beside it. Those
    come from a table; only the distinct runs of other characters go through the tokenizer.
    """

    def __init__(self, tokenizer: Tokenizer) -> None:
        tokenizer.no_padding()
        tokenizer.no_truncation()
        tokenizer.encode_special_tokens = True  # "[SEP]" in a text is five characters
        self.tokenizer = tokenizer
        self._known: dict[str, list[int]] = {}
        self._table = np.full(0x10001, _IN_RUN, np.int32)
        for character in _lone_characters(tokenizer):
            if (token := tokenizer.token_to_id(character)) is not None:
                self._table[ord(character)] = token

    def __call__(self, texts: Sequence[str]) -> Sequences:
        joined = "".join(texts)
        sizes = np.fromiter(map(len, texts), np.int64, len(texts))
        ids = self._lone_ids(joined)
        starts, ends = _runs(ids == _IN_RUN, starts_of(sizes))
        runs = self._encode(
            [joined[a:b] for a, b in zip(starts.tolist(), ends.tolist(), strict=True)]
        )

        tokens_at = (ids != _IN_RUN).astype(np.int64)
        tokens_at[starts] = [len(run) for run in runs]
        ids = np.repeat(ids, tokens_at)
        ids[ids == _IN_RUN] = list(chain.from_iterable(runs))
        tokens_before = np.concatenate([[0], np.cumsum(tokens_at)])
        return Sequences(ids, np.diff(tokens_before[np.cumsum(sizes)], prepend=0))

    def offsets(self, text: str) -> Ints:
        """The start and end of the characters behind each token of `text`, [tokens, 2]."""
        in_run = self._lone_ids(text) == _IN_RUN
        starts, ends = _runs(in_run, np.zeros(1, np.int64))
        runs = [text[a:b] for a, b in zip(starts.tolist(), ends.tolist(), strict=True)]
        distinct = list(dict.fromkeys(runs))
        encodings = self.tokenizer.encode_batch(distinct, add_special_tokens=False)
        by_run = {run: encoding.offsets for run, encoding in zip(distinct, encodings, strict=True)}
        inner = np.array([pair for run in runs for pair in by_run[run]], np.int64).reshape(-1, 2)
        inner += np.repeat(starts, [len(by_run[run]) for run in runs])[:, None]
        found = np.concatenate([inner, np.argwhere(~in_run) + np.arange(2)])
        return found[np.argsort(found[:, 0], kind="stable")]

    def _lone_ids(self, text: str) -> NDArray[np.int32]:
        return self._table.take(np.frombuffer(text.encode("utf-32-le"), np.uint32), mode="clip")

    def _encode(self, runs: list[str]) -> list[list[int]]:
        known = self._known
        if not (new := [run for run in dict.fromkeys(runs) if run not in known]):
            return [known[run] for run in runs]
        encodings = self.tokenizer.encode_batch_fast(new, add_special_tokens=False)
        ids = {run: encoding.ids for run, encoding in zip(new, encodings, strict=True)}
        if len(known) > _REMEMBERED_RUNS:
            self._known = {}  # a new one, since other threads may be reading the old
        self._known.update(item for item in ids.items() if len(item[0]) <= _LONGEST_REMEMBERED)
        return [ids[run] if run in ids else known[run] for run in runs]


def _lone_characters(tokenizer: Tokenizer) -> set[str]:
    """Those that `tokenizer` makes a token of their own in any context."""
    if not (
        isinstance(tokenizer.normalizer, normalizers.BertNormalizer)
        and tokenizer.normalizer.handle_chinese_chars
        and isinstance(tokenizer.pre_tokenizer, pre_tokenizers.BertPreTokenizer)
    ):
        return set()
    added = (token.content for token in tokenizer.get_added_tokens_decoder().values())
    return {*map(chr, HAN_BLOCK), *_PUNCTUATION}.difference(*added)


def _runs(inside: np.ndarray, text_starts: Ints) -> tuple[Ints, Ints]:
    """Starts and ends of the stretches of True, split where a new text begins."""
    continues = np.zeros(len(inside) + 1, bool)
    continues[1:-1] = inside[1:] & inside[:-1]
    continues[text_starts] = False
    return np.flatnonzero(inside & ~continues[:-1]), np.flatnonzero(inside & ~continues[1:]) + 1
