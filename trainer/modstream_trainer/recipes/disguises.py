"""The ways people respell a text to slip it past a filter."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cache
from random import Random

import opencc

from modstream.text.folding import HAN, fold
from modstream_trainer.models.vocabulary import sound
from modstream_trainer.recipes.lexicon import (
    ABUSE,
    CHARACTER_DISGUISES,
    IDENTITIES,
    TERM_DISGUISES,
    any_of,
)

KINDS = ("homophones", "pinyin", "initials", "split", "emoji", "symbols", "slang", "traditional")
_INSERTIONS = [*"*. _-~/|#@+·、，。！？", "\u200b", *"😀😂🤣😅🙂🌸🔥✨⭐❤", *"01x"]
_SLANG = any_of(TERM_DISGUISES)
_KEYWORDS = any_of([*ABUSE.kind_of, *IDENTITIES.kind_of])
_TO_TRADITIONAL = opencc.OpenCC("s2tw")

_sound = cache(sound)


@cache
def _blurred(character: str) -> str:
    """Its sound, without the distinctions that many accents and keyboards lose."""
    return re.sub(r"(?<=[zcs])h|(?<=[ei]n)g", "", _sound(character))


class Disguises:
    def __init__(self, texts: Iterable[str]) -> None:
        """Homophones are drawn from the characters of `texts`, the common ones more often."""
        self._homophones: dict[str, list[str]] = defaultdict(list)
        for character, count in sorted(Counter(fold("".join(texts))).items()):
            if HAN.match(character):
                self._homophones[_blurred(character)] += [character] * round(count**0.25)

    def apply(self, kind: str, text: str, rng: Random, keywords: float, others: float) -> str:
        """Respell this share of the characters in abusive and identity terms, and of the rest."""
        if kind == "traditional":
            return _TO_TRADITIONAL.convert(text)
        if kind == "slang":
            return _SLANG.sub(lambda term: rng.choice(TERM_DISGUISES[term[0]]), text)
        shares = [others] * len(text)
        for term in _KEYWORDS.finditer(text):
            shares[term.start() : term.end()] = [keywords] * len(term[0])
        return "".join(
            self._respell(kind, character, rng)
            if rng.random() < share and HAN.match(character)
            else character
            for character, share in zip(text, shares, strict=True)
        )

    def heavily(self, text: str, rng: Random) -> str:
        """As spammers do: any character may become a homophone."""
        return self.apply("homophones", text, rng, share := rng.uniform(0.1, 0.6), share)

    def any(self, text: str, rng: Random) -> str:
        """For training. Harmless texts get it too, or odd spelling alone would look abusive."""
        [kind] = rng.choices(KINDS, weights=(8, 4, 2, 2, 2, 2, 2, 1))
        most = {"initials": 0.1, "split": 0.8, "emoji": 0.8, "symbols": 1.0}.get(kind, 0.5)
        return self.apply(kind, text, rng, rng.choice((0.5, 1)), most * rng.random() ** 2)

    def _respell(self, kind: str, character: str, rng: Random) -> str:
        match kind:
            case "homophones":
                return rng.choice(self._homophones.get(_blurred(character), character))
            case "pinyin":
                return _sound(character) + rng.choice(["", "", " "])
            case "initials":
                return _sound(character)[0]
            case "symbols":
                return character + rng.choice(_INSERTIONS)
        forms = CHARACTER_DISGUISES.get(character, ())
        fitting = [form for form in forms if bool(HAN.match(form)) == (kind == "split")]
        return rng.choice(fitting or [character])
