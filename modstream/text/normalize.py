"""One spelling for the many ways of typing the same text, for training, serving and word lists."""

import unicodedata
from dataclasses import dataclass
from functools import cache, cached_property

import opencc
import regex

_INVISIBLE = regex.compile(
    r"[\p{Cc}\p{Cf}\p{Cs}\p{Default_Ignorable_Code_Point}\p{Script=Inherited}"
    r"\p{Emoji_Modifier}\u0488\u0489\u2800]"
)
_SURROGATE = regex.compile(r"\p{Cs}")
_ACCENTED_LATIN = regex.compile(r"\p{Script=Latin}")
HAN = regex.compile(r"\p{Script=Han}")
# Quotes and dashes, then Taiwan and Hong Kong forms that OpenCC's character table lacks.
_VARIANTS = (
    dict.fromkeys("“”„「」『』", '"')
    | dict.fromkeys("‘’", "'")
    | dict.fromkeys("—–―", "-")
    | dict(zip("妳牠著瞭揹鍊簷衞敍枱鑛痺睪暱甦", "你它着了背链檐卫叙台矿痹睾昵苏", strict=True))
)

# Spaces and symbols that carry no meaning, unlike sentence punctuation and emoji.
_FILLER = r'[^\p{L}\p{M}\p{N},。!?:;"、()《》[\p{Emoji}--[#*]]]'
_INSERTED = regex.compile(
    rf"{_FILLER}(?<!{_FILLER}.)(?:"
    rf"(?<=\p{{Script=Han}}.){_FILLER}*+"
    rf"|{_FILLER}*+(?=\p{{Script=Han}})"
    rf"|(?<=(?<![a-z'])[a-z].)(?<!'){_FILLER}*+(?=[a-z](?![a-z']))"  # s.b, n m s l
    r")",
    regex.V1,
)
_SYMBOLS = regex.compile(r"[\p{P}\p{S}]+")
_REMEMBERED_CHARACTERS = 65_536


@cache
def _simplifier() -> opencc.OpenCC:
    return opencc.OpenCC("t2s")


def _simplify(character: str) -> str:
    # A few simplified forms are themselves traditional forms of another character.
    return _simplifier().convert(_simplifier().convert(character))


def _fold_part(character: str) -> str:
    if character.isspace():
        return " "
    if _INVISIBLE.match(character):
        return ""
    if character in _VARIANTS:
        return _VARIANTS[character]
    if HAN.match(character):
        return _simplify(character)
    if _ACCENTED_LATIN.match(character):
        return unicodedata.normalize("NFD", character)[0]
    return character


class _Folds(dict[int, str]):
    """A `str.translate` table that fills itself as characters are met."""

    def __missing__(self, code: int) -> str:
        plain = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", chr(code)).casefold())
        # One Arabic ligature expands to 18 characters; cost must stay in step with the input.
        folded = "".join(map(_fold_part, plain)) if len(plain) <= 4 else chr(code)
        if len(self) < _REMEMBERED_CHARACTERS:
            self[code] = folded
        return folded


_FOLDS = _Folds()


def fold(text: str) -> str:
    """Remove differences of case, width, accent and script, and drop invisible characters.

    Each character folds on its own, to at most four, so offsets can be traced back.
    """
    return text.translate(_FOLDS)


def fold_with_origins(text: str) -> tuple[str, list[int]]:
    """`fold(text)`, and for each of its characters the index in `text` that it came from."""
    return fold(text), [i for i, character in enumerate(text) for _ in _FOLDS[ord(character)]]


@dataclass(frozen=True)
class Normalizer:
    """What a bundle does to a text before tokenizing it."""

    fold: bool = True  # off for imported classifiers, which were trained on raw text
    remove_symbols: bool = False
    segment_words: bool = False
    stop_words: tuple[str, ...] = ()

    def __call__(self, text: str) -> str:
        text = _INSERTED.sub("", fold(text)) if self.fold else _SURROGATE.sub("", text)
        if self.remove_symbols:
            text = _SYMBOLS.sub(" ", text)
        if self.segment_words or self.stop_words:
            import rjieba  # loads a large dictionary

            words = (word for word in rjieba.cut(text) if word not in self._folded_stop_words)
            text = (" " if self.segment_words else "").join(words)
        return text.strip()

    @cached_property
    def _folded_stop_words(self) -> frozenset[str]:
        return frozenset(map(fold, self.stop_words) if self.fold else self.stop_words)

    def with_origins(self, text: str) -> tuple[str, list[int]]:
        """`self(text)`, and for each of its characters the index in `text` that it came from."""
        normalized = self(text)
        source, source_origins = fold_with_origins(text) if self.fold else (text, range(len(text)))
        origins, at = [], 0
        for character in normalized:
            # After folding, characters are only dropped and spaces only added.
            if not character.isspace():
                at = source.index(character, at) + 1
            origins.append(source_origins[at - 1])
        return normalized, origins
