"""Lines a term up with the runs of a skeleton, where the text may repeat its characters."""

from collections.abc import Sequence
from itertools import chain, groupby

from modstream.policy.ordinary_words import is_noun
from modstream.text.folding import HAN

Run = list[int]  # places in the plain text of one character, or of one sound

_STRETCHED_LETTER = 3  # `idiooot` is stretched; `good` is another word than `god`


def places_of(spelled: str, runs: Sequence[Run], text: str) -> list[int] | None:
    """Where `runs` spell the term, or None if they repeat a character too seldom or too often."""
    places: list[int] = []
    for number, (run, (_, same)) in enumerate(zip(runs, groupby(spelled), strict=True)):
        needed = len(list(same))
        if len(run) > needed:
            run = _fitted(run, needed, text, number == 0, number == len(runs) - 1)
        if len(run) < needed:
            return None
        places += run
    return places


def parts_of(run: Run) -> list[Run]:
    """For a term of one character, however repeated: each unbroken part, and then the whole."""
    parts = [[at for _, at in part] for _, part in groupby(enumerate(run), lambda p: p[1] - p[0])]
    return list(chain(parts, [run])) if len(parts) > 1 else parts


def _fitted(run: Run, needed: int, text: str, first: bool, last: bool) -> Run:
    """The part of an overlong run that belongs to the term; empty if none does."""
    if first and last:
        unbroken = run[-1] - run[0] == len(run) - 1
        return run if unbroken and _is_stretched(run, text) else []
    if first or last:
        own = run[-needed:] if first else run[:needed]
        part = parts_of(run)[-2 if first and run[-1] - run[0] >= len(run) else 0]
        is_latin = not HAN.match(text, run[0])
        return part if is_latin and len(part) > needed and _is_stretched(part, text) else own
    is_word = len(run) == 2 and run[1] == run[0] + 1 and is_noun(text[run[0] : run[1] + 1])
    return run if _is_stretched(run, text) and not is_word else []  # 他妈妈的 is not 他妈的


def _is_stretched(run: Run, text: str) -> bool:
    character = text[run[0]]
    if character.isdecimal():
        return False
    return not character.islower() or len(run) >= _STRETCHED_LETTER
