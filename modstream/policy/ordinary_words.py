"""Where the words of ordinary Chinese begin and end, by jieba's dictionary."""

from itertools import accumulate, pairwise

import regex

# Measure words and units: a number before one is a quantity.
UNITS = "个人名位次件条张只台部款套份本篇章集期届局场级层号年月日天周岁点分秒元块万亿倍折米斤克吨"

_CONTEXT = 6  # characters on each side, which is more than nearly any word has
_HAN_PAIR = regex.compile(r"\p{Script=Han}{2}")


def is_noun(word: str) -> bool:
    import rjieba  # loads a large dictionary

    (first, tag), *_ = rjieba.tag(word, False)
    return not word.isascii() and first == word and tag.startswith("n")


def straddles_words(text: str, start: int, end: int) -> bool:
    """Whether `text[start:end]` only joins the end of one word to the start of another."""
    if not (_HAN_PAIR.match(text, start - 1) and _HAN_PAIR.match(text, end - 1)):
        return False
    breaks = _breaks(text, start, end, text[start:end])
    if 0 in breaks or end - start in breaks:
        return False
    # A character left over between them shows that the dictionary lacks a word: 添加|微|信号.
    leftover = any(right - left == 1 for left, right in pairwise(breaks))
    return end - start == 1 or (bool(breaks) and not leftover)


def cuts_a_word(text: str, start: int, end: int, term: str) -> bool:
    """Whether `text[start:end]`, which only resembles `term`, starts or ends inside a word."""
    found = text[start:end]
    for edge, at in ((0, start), (-1, end)):
        if not _HAN_PAIR.match(text, at - 1):
            continue
        # Where the edge is the term's own character, the term may claim it: 收|银行卡, 收银|航卡.
        readings = (found, term) if found[edge] == term[edge] else (found,)
        if all(-edge * len(each) not in _breaks(text, start, end, each) for each in readings):
            return True
    return False


def _breaks(text: str, start: int, end: int, middle: str) -> list[int]:
    """The word breaks, as offsets in `middle`, when it replaces `text[start:end]`."""
    import rjieba

    before = text[max(0, start - _CONTEXT) : start]
    words = rjieba.cut(before + middle + text[end : end + _CONTEXT], False)
    return [
        at for at in accumulate(map(len, words), initial=-len(before)) if 0 <= at <= len(middle)
    ]
