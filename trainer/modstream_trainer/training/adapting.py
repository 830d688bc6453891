"""Continued pre-training: an encoder learns a community's language from unlabelled texts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
import rjieba
import torch
from torch import Tensor, nn
from torch.nn import functional

from modstream.errors import InputError
from modstream.text.normalize import Normalizer
from modstream.text.sequences import Ints, Sequences
from modstream.text.windows import Windowing
from modstream_trainer.models.model import default_device, tensors
from modstream_trainer.training.batching import LengthBuckets
from modstream_trainer.training.loop import Schedule, train

DEFAULT_SCHEDULE = Schedule(epochs=3, batch_size=32, learning_rate=5e-5)
NOT_ASKED = -100
_NGRAM_CHANCES = (0.4, 0.3, 0.2, 0.1)  # of hiding 1 to 4 words at once, as in MacBERT
_SENTENCE_ENDS = ("。", "!", "?", ".", ";", ",")


@dataclass(frozen=True)
class Masking:
    unit: Literal["whole-word", "n-gram"] = "whole-word"
    share: float = 0.15
    next_sentence: bool = False


class _Passage(NamedTuple):
    ids: Ints
    words: Ints  # for each token, which word it is part of
    middle: int  # the sentence break nearest the middle


class MaskedBatches:
    """Each epoch hides other words."""

    def __init__(
        self, tokenizer: Any, texts: Sequence[str], masking: Masking, room: int, schedule: Schedule
    ) -> None:
        self._tokenizer, self._masking, self._seed = tokenizer, masking, schedule.seed
        self._room, self._vocabulary = room, len(tokenizer)
        self._passages = list(_passages(tokenizer, texts, room))
        if not self._passages:
            raise InputError("the texts are too few or too short to learn from")
        lengths = np.array([len(passage.ids) for passage in self._passages])
        self._buckets = LengthBuckets(lengths, schedule.batch_size, schedule.seed)
        self.per_epoch = self._buckets.per_epoch

    def __getitem__(self, index: int) -> tuple[Tensor, ...]:
        """Ids, the mask of real tokens, the hidden ids, and whether each pair was shuffled."""
        rng = np.random.default_rng([self._seed, index])
        rows = (self._example(self._passages[row], rng) for row in self._buckets[index])
        shown, hidden, shuffled = zip(*rows, strict=True)
        ids, mask = tensors(Sequences(np.concatenate(shown), np.array(list(map(len, shown)))))
        answers = torch.full(ids.shape, NOT_ASKED)
        answers[mask] = torch.from_numpy(np.concatenate(hidden))
        ids = ids.long().masked_fill(~mask, self._tokenizer.pad_token_id)
        return ids, mask, answers, torch.tensor(shuffled).float()

    def _example(self, passage: _Passage, rng: np.random.Generator) -> tuple[Ints, Ints, bool]:
        shown, hidden = self._hide(passage, rng)
        start, end, shuffled = [self._tokenizer.cls_token_id], [self._tokenizer.sep_token_id], False
        pieces = [np.stack([shown, hidden])]
        if self._masking.next_sentence:
            pieces = np.split(pieces[0], [passage.middle], axis=1)
            other = self._passages[rng.integers(len(self._passages))]
            if shuffled := rng.random() < 0.5 and other is not passage:
                rest = np.stack(self._hide(other, rng))[:, other.middle :]
                pieces[1] = rest[:, : self._room - passage.middle]
        ends = (np.hstack([piece, [end, [NOT_ASKED]]]) for piece in pieces)
        shown, hidden = np.hstack([[start, [NOT_ASKED]], *ends])
        return shown, hidden, shuffled

    def _hide(self, passage: _Passage, rng: np.random.Generator) -> tuple[Ints, Ints]:
        ids, words = passage.ids, passage.words
        wanted, asked = max(1, round(self._masking.share * len(ids))), np.zeros(len(ids), bool)
        chances = _NGRAM_CHANCES if self._masking.unit == "n-gram" else (1.0,)
        shown = ids.copy()
        for first in rng.permutation(np.unique(words)):
            span = (first <= words) & (words <= first + rng.choice(len(chances), p=chances))
            asked |= span
            # As in BERT: mostly the mask, sometimes other tokens, sometimes left as they are.
            if (draw := rng.random()) < 0.8:
                shown[span] = self._tokenizer.mask_token_id
            elif draw < 0.9:
                shown[span] = rng.integers(self._vocabulary, size=span.sum())
            if asked.sum() >= wanted:
                break
        return shown, np.where(asked, ids, NOT_ASKED)


def _passages(tokenizer: Any, texts: Sequence[str], room: int) -> Iterator[_Passage]:
    texts = list(map(Normalizer(), texts))
    encoded = tokenizer(
        texts, add_special_tokens=False, return_offsets_mapping=True, split_special_tokens=True
    )
    for text, all_ids, offsets in zip(
        texts, encoded["input_ids"], encoded["offset_mapping"], strict=True
    ):
        word_ends = np.cumsum([len(word) for word in rjieba.cut(text) if word])
        blanks = np.cumsum([False, *(text[end - 1].isspace() for end in word_ends)])
        all_words = np.searchsorted(word_ends, [end for _, end in offsets])
        all_words -= blanks[all_words]  # spaces are not words
        is_end = np.array([text[start:end].strip() in _SENTENCE_ENDS for start, end in offsets])
        for start in range(0, len(all_ids) - 1, room):
            part = slice(start, start + room)
            ids = np.array(all_ids[part])
            breaks = (np.flatnonzero(is_end[part][:-1]) + 1).tolist()
            middle = min(breaks, key=lambda at: abs(at - len(ids) / 2), default=len(ids) // 2)
            yield _Passage(ids, all_words[part], middle)


class _Objective(nn.Module):
    def __init__(self, network: Any, masking: Masking) -> None:
        super().__init__()
        self.network = network
        self.pairing = nn.Linear(network.config.hidden_size, 1) if masking.next_sentence else None

    def forward(self, ids: Tensor, mask: Tensor, answers: Tensor, shuffled: Tensor) -> Tensor:
        asked = answers != NOT_ASKED
        # Scoring the whole vocabulary is costly, so it is done only where a token is hidden.
        decoder = self.network.get_output_embeddings()
        with decoder.register_forward_pre_hook(lambda _, inputs: inputs[0][asked]):
            output = self.network(ids, attention_mask=mask, output_hidden_states=True)
        loss = functional.cross_entropy(output.logits.float(), answers[asked], reduction="sum")
        loss = loss / asked.sum().clamp(min=1)
        if self.pairing is None:
            return loss
        guess = self.pairing(output.hidden_states[-1][:, 0]).squeeze(1).float()
        return loss + functional.binary_cross_entropy_with_logits(guess, shuffled)


def adapt(
    network: Any,
    tokenizer: Any,
    texts: Sequence[str],
    held_out: Sequence[str],
    masking: Masking,
    schedule: Schedule,
) -> tuple[float, float]:
    """Train a masked language model in place. Gives its loss on `held_out`, before and after."""
    # Three markers, and two positions that RoBERTa reserves.
    room = min(Windowing.size, network.config.max_position_embeddings) - 5
    device = default_device()
    objective = _Objective(network, masking).to(device)
    validation = MaskedBatches(tokenizer, held_out, masking, room, schedule)

    @torch.no_grad()
    def loss() -> float:
        objective.eval()
        batches = ([p.to(device) for p in validation[i]] for i in range(validation.per_epoch))
        return float(np.mean([objective(*batch).item() for batch in batches]))

    before = loss()
    batches = MaskedBatches(tokenizer, texts, masking, room, schedule)
    train(objective, batches, schedule, untrained=objective.pairing, validate=lambda: -loss())
    return before, loss()
