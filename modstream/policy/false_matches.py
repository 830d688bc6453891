"""Tells a disguised term from letters that merely happen to line up.

Matching ignores spaces and symbols, so it also finds `ass` in `class`, `penis` in `the pen is`
and `他妈` in `别管他，妈妈来了`. Everything here works on folded text.
"""

from collections.abc import Sequence
from itertools import pairwise

import regex

_ALPHABET = r"[\p{Script=Latin}\p{Script=Cyrillic}\p{Script=Greek}]"
_PAUSE = r"[,。!?:;、()]|\. |\.\."
_PUNCTUATION = rf'(?:{_PAUSE}|["《》])'
_FILLER = r"[^\p{L}\p{M}\p{N}]"

_STARTS_INSIDE_WORD = regex.compile(rf"(?<={_ALPHABET}'?){_ALPHABET}|(?<=\d)\d")
_ENDS_INSIDE_WORD = regex.compile(rf"(?<={_ALPHABET}){_ALPHABET}|(?<=\d)\d")
_SENTENCE_BREAK = regex.compile(_PAUSE)  # a sentence reads on through quotes: 加“微信”
_CLAUSE_START = regex.compile(rf"(?<=(?:^|{_PUNCTUATION}){_FILLER}*)")
_CLAUSE_END = regex.compile(rf"{_FILLER}*?(?:$|{_PUNCTUATION})")
_BETWEEN_WORDS = regex.compile(
    rf"(?<={_ALPHABET}{{2}})[ ']+(?:{_ALPHABET}{{2}}|[ai])|(?<=[ai]) +{_ALPHABET}{{2}}"
)
_BREAK_IN_TERM = regex.compile(r"[ ']|(?<=\p{Script=Han})\p{Script=Han}")  # pinyin: jia wei xin
_WORD_BEFORE = regex.compile(rf"(?<={_ALPHABET} +)")
_WORD_AFTER = regex.compile(rf" +{_ALPHABET}")


def is_accident(text: str, places: Sequence[int], term: str) -> bool:
    """`places` are the indices in `text`, rising, of the characters that matched `term`."""
    start, end = places[0], places[-1] + 1
    if _STARTS_INSIDE_WORD.match(text, start) or _ENDS_INSIDE_WORD.match(text, end):
        return True
    gaps = [(left + 1, right) for left, right in pairwise(places) if right > left + 1]
    if len(gaps) == len(places) - 1 > 1:  # spelled out: 加，薇，信
        return False
    if any(_SENTENCE_BREAK.search(text, *gap) for gap in gaps):
        return not (_CLAUSE_START.match(text, start) and _CLAUSE_END.match(text, end))
    word_breaks = sum(bool(_BETWEEN_WORDS.match(text, gap_start)) for gap_start, _ in gaps)
    in_prose = _WORD_BEFORE.match(text, start) or _WORD_AFTER.match(text, end)
    return bool(in_prose) and word_breaks > len(_BREAK_IN_TERM.findall(term))
