"""One spelling for the many ways of typing the same text, for training and serving."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import regex

from modstream.text.cleaning import PLAIN, UNDISGUISED, Cleaner
from modstream.text.folding import fold
from modstream.text.markup import visible_many, visible_with_origins

_SURROGATE = regex.compile(r"\p{Cs}")
_SYMBOLS = regex.compile(r"[\p{P}\p{S}]+")


@dataclass(frozen=True)
class Normalizer:
    """What a bundle does to a text before tokenizing it."""

    fold: bool = True  # off for imported classifiers, which were trained on raw text
    remove_symbols: bool = False
    segment_words: bool = False
    stop_words: tuple[str, ...] = ()
    # With `fold`, also sees through markup, look-alikes and padding. Off in format-1 bundles.
    undisguise: bool = False

    def __call__(self, text: str) -> str:
        return self.many([text])[0]

    def many(self, texts: Sequence[str]) -> list[str]:
        """Far faster than one text at a time."""
        if not self.fold:
            cleaned = [_SURROGATE.sub("", text) for text in texts]
        else:
            cleaned = self._cleaner(visible_many(texts) if self.undisguise else texts)
        return self._finished(cleaned)

    def with_origins(self, text: str) -> tuple[str, list[int]]:
        """`self(text)`, and for each of its characters the index in `text` that it came from."""
        cleaned, cleaned_origins = self._cleaned_with_origins(text)
        [normalized] = self._finished([cleaned])
        origins, at = [], 0
        for character in normalized:
            # After cleaning, characters are only dropped and spaces only added.
            if not character.isspace():
                at = cleaned.index(character, at) + 1
            origins.append(cleaned_origins[at - 1])
        return normalized, origins

    def _cleaned_with_origins(self, text: str) -> tuple[str, Sequence[int]]:
        if not self.fold:
            cleaned = _SURROGATE.sub("", text)
            if len(cleaned) == len(text):
                return text, range(len(text))
            return cleaned, [at for at in range(len(text)) if not _SURROGATE.match(text, at)]
        shown, places = visible_with_origins(text) if self.undisguise else (text, range(len(text)))
        cleaned, origins = self._cleaner.with_origins(shown)
        return cleaned, [places[origin] for origin in origins]

    @property
    def _cleaner(self) -> Cleaner:
        return UNDISGUISED if self.undisguise else PLAIN

    def _finished(self, cleaned: list[str]) -> list[str]:
        if self.remove_symbols or self.segment_words or self.stop_words:
            cleaned = list(map(self._by_words, cleaned))
        return list(map(str.strip, cleaned))

    def _by_words(self, text: str) -> str:
        if self.remove_symbols:
            text = _SYMBOLS.sub(" ", text)
        if self.segment_words or self.stop_words:
            import rjieba  # loads a large dictionary

            words = (word for word in rjieba.cut(text) if word not in self._folded_stop_words)
            text = (" " if self.segment_words else "").join(words)
        return text

    @cached_property
    def _folded_stop_words(self) -> frozenset[str]:
        return frozenset(map(fold, self.stop_words) if self.fold else self.stop_words)
