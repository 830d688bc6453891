"""Tells a disguised term from letters that merely happen to line up.

The search ignores spaces and symbols, so it also finds `ass` in `class`, `250` in `2.50` and `他妈`
in `别管他，妈妈来了`. Everything here works on `PlainTexts.joined`.
"""

from collections.abc import Sequence
from itertools import pairwise

import regex

from modstream.policy.ordinary_words import UNITS, cuts_a_word, straddles_words
from modstream.policy.plain_text import END
from modstream.policy.skeletons import STROKES

Gap = tuple[int, int]

_SHORT_TERM = 4  # characters; terms this short turn up by chance in ids and host names
_LONG_NUMBER = 7  # digits; a number this long is a contact, often written in groups

_ALPHABET = r"[\p{Script=Latin}\p{Script=Cyrillic}\p{Script=Greek}]"
_PAUSE = r"[,。!?:;、()]|\. |\.\."
_PUNCTUATION = rf'(?:{_PAUSE}|["《》\n{END}])'
_FILLER = r"[^\p{L}\p{M}\p{N}]"
_IN_LINK = r"[a-z0-9._~%+=&#?/:@-]"

_STARTS_INSIDE_WORD = regex.compile(rf"(?<={_ALPHABET}'?){_ALPHABET}|(?<=\d\.?)\d")
_ENDS_INSIDE_WORD = regex.compile(rf"(?<={_ALPHABET}){_ALPHABET}|(?<=\d)\.?\d")
_STARTS_INSIDE_ID = regex.compile(r"(?<=[a-z][0-9_-]{0,32}(?<![a-z]-))[a-z0-9]")
_ENDS_INSIDE_ID = regex.compile(r"(?<=[a-z0-9])[0-9_]{0,32}[a-z]")
_IN_PATH = regex.compile(
    rf"(?<=(?:://|[a-z0-9]\.[a-z]{{2}})[a-z0-9.:-]{{0,64}}/{_IN_LINK}{{0,256}})"
)
_IN_HOST = regex.compile(
    r"(?<=(?:://|www\.)[a-z0-9.-]{0,64})|[a-z0-9.-]{1,64}\.(?:com|cn|net)\b", regex.A
)
_STRAY = regex.compile(rf"[[\p{{L}}\p{{N}}]--[{STROKES}]]", regex.V1)
_QUANTITY = regex.compile(rf"\d *[{UNITS}]")
_SENTENCE_BREAK = regex.compile(_PAUSE)  # a sentence reads on through quotes: 加“微信”
_CLAUSE_START = regex.compile(rf"(?<={_PUNCTUATION}{_FILLER}*?)")
_CLAUSE_END = regex.compile(rf"{_FILLER}*?{_PUNCTUATION}")
_BETWEEN_WORDS = regex.compile(
    rf"(?<={_ALPHABET}{{2}})[\s']+(?:{_ALPHABET}{{2}}|[ai])|(?<=[ai])\s+{_ALPHABET}{{2}}"
)
_BREAK_IN_TERM = regex.compile(r"[ ']|(?<=\p{Script=Han})\p{Script=Han}")  # pinyin: jia wei xin
_WORD_BEFORE = regex.compile(rf"(?<={_ALPHABET}\s+)")
_WORD_AFTER = regex.compile(rf"\s+{_ALPHABET}")


def is_false_match(text: str, places: Sequence[int], term: str, by_sound: bool = False) -> bool:
    """`places` are the indices in `text`, rising, of the characters that matched plain `term`."""
    start, end = places[0], places[-1] + 1
    if _STARTS_INSIDE_WORD.match(text, start) or _ENDS_INSIDE_WORD.match(text, end):
        return True
    if _inside_id_or_link(text, start, end):
        return True
    gaps = [(left + 1, right) for left, right in pairwise(places) if right > left + 1]
    strays = [count for gap in gaps if (count := len(_STRAY.findall(text, *gap)))]
    if strays and (max(strays) > 1 or _QUANTITY.search(text, start, end)):
        return True
    if gaps and _split_by_gaps(text, places, gaps, term):
        return True
    if by_sound or strays:
        return cuts_a_word(text, start, end, term)
    return not gaps and straddles_words(text, start, end)


def _inside_id_or_link(text: str, start: int, end: int) -> bool:
    found = text[start:end]
    if not (found.isascii() and found.isalnum()):
        return False
    if _IN_PATH.match(text, start):
        return True
    return len(found) <= _SHORT_TERM and bool(
        _STARTS_INSIDE_ID.match(text, start)
        or _ENDS_INSIDE_ID.match(text, end)
        or _IN_HOST.match(text, start)
    )


def _split_by_gaps(text: str, places: Sequence[int], gaps: Sequence[Gap], term: str) -> bool:
    """Whether the characters belong to separate numbers, clauses or words."""
    start, end = places[0], places[-1] + 1
    if text[start:end] == term:
        return False
    spelled_out = len(gaps) == len(places) - 1 > 1  # 加，薇，信
    in_number = [text[a:b] for a, b in gaps if text[a - 1].isdecimal() and text[b].isdecimal()]
    if in_number and sum(map(str.isdecimal, term)) < _LONG_NUMBER:
        return not (spelled_out and "".join(in_number).isspace())
    if spelled_out:
        return False
    if any(_SENTENCE_BREAK.search(text, *gap) for gap in gaps):
        return not (_CLAUSE_START.match(text, start) and _CLAUSE_END.match(text, end))
    if "\n" in text[start:end] and cuts_a_word(text, start, end, text[start:end]):
        return True
    word_breaks = sum(bool(_BETWEEN_WORDS.match(text, gap_start)) for gap_start, _ in gaps)
    in_prose = _WORD_BEFORE.match(text, start) or _WORD_AFTER.match(text, end)
    return bool(in_prose) and word_breaks > len(_BREAK_IN_TERM.findall(term))
