"""HTML, BBCode, entities and emoji codes, as a reader sees them.

A platform may show markup as it was typed, so words inside a tag are never dropped. They move to
the end of the text, where they can neither hide nor split a word.
"""

import html
import re
from collections.abc import Iterator, Sequence

from modstream.text.emoji_codes import emoji_for

_INLINE = (
    "a|abbr|b|big|code|color|del|em|font|i|img|ins|mark|s|size|small|span|strike|strong|sub|sup"
    "|u|url|wbr"
)
_BLOCK = "align|blockquote|br|center|div|h[1-6]|hr|li|list|ol|p|pre|quote|table|tbody|td|th|tr|ul"
# Every part stops at the next opening mark, so a search is linear.
_MARKUP = re.compile(
    rf"</?(?:(?P<block_tag>{_BLOCK})|{_INLINE})(?P<attributes>[\s/][^<>]*)?>"
    r"|<!--(?P<comment>[^<>]*)-->"
    rf"|\[(?P<bbcode>/?(?:(?P<block_code>{_BLOCK})|{_INLINE}))(?:=(?P<argument>[^\[\]]*))?\]"
    r"|(?P<entity>&#?\w{1,31};)"
    r"|(?P<code>\[[^\[\]\s]{2,8}\]|:[a-z][a-z0-9_+-]{1,40}:)",
    re.IGNORECASE | re.ASCII,
)
_ATTRIBUTE = re.compile(r"""([a-z-]{1,20})=("[^"]*"|'[^']*'|[^\s"']*)|[^\s/]+""", re.IGNORECASE)
_LAYOUT_ATTRIBUTE = re.compile(r"class|style|src|width|height|target|rel|color|size|face|data-.*")
_LAYOUT_VALUE = re.compile(r"(?!.*[a-z] [a-z])[ -~]*", re.IGNORECASE)  # ASCII, and not a phrase

Piece = tuple[str, Sequence[int]]  # characters, and where in the text each came from


def visible(text: str) -> str:
    return "".join(characters for characters, _ in _pieces(text))


def visible_many(texts: Sequence[str]) -> list[str]:
    return [
        visible(text)
        if ("<" in text or "[" in text or "&" in text or ":" in text) and _MARKUP.search(text)
        else text
        for text in texts
    ]


def visible_with_origins(text: str) -> tuple[str, list[int]]:
    """`visible(text)`, and for each of its characters the index in `text` that it came from."""
    pieces = _pieces(text)
    return "".join(part for part, _ in pieces), [at for _, origins in pieces for at in origins]


def _pieces(text: str) -> list[Piece]:
    shown: list[Piece] = []
    aside: list[Piece] = []
    done, closes_tags = 0, "[/" in text
    for found in _MARKUP.finditer(text):
        replacement = _rendered(found, closes_tags)
        if replacement is None:
            continue
        for start, end in _words_inside(found):
            if picture := emoji_for(text[start:end]):  # an image of an emoji
                replacement += picture
            else:
                aside += [("\n", [start]), (text[start:end], range(start, end))]
        shown.append((text[done : found.start()], range(done, found.start())))
        shown.append((replacement, [found.start()] * len(replacement)))
        done = found.end()
    return [*shown, (text[done:], range(done, len(text))), *aside]


def _rendered(found: re.Match[str], closes_tags: bool) -> str | None:
    """What a reader sees in place of `found`; None if it only looks like markup."""
    if found["entity"]:
        decoded = html.unescape(found[0])
        return None if decoded == found[0] else decoded
    if found["code"]:
        return emoji_for(found[0])
    if found["bbcode"] and not closes_tags:  # `[s][b]` is letters in brackets
        return None
    return "\n" if found["block_tag"] or found["block_code"] else ""


def _words_inside(found: re.Match[str]) -> Iterator[tuple[int, int]]:
    if found["comment"]:
        yield found.span("comment")
    elif found["argument"]:
        if found["bbcode"].lower() == "url" or not _LAYOUT_VALUE.fullmatch(found["argument"]):
            yield found.span("argument")
    elif found["attributes"]:
        for part in _ATTRIBUTE.finditer(found.string, *found.span("attributes")):
            if part[1] is None:
                yield part.span()
            elif not (
                _LAYOUT_ATTRIBUTE.fullmatch(part[1].lower()) and _LAYOUT_VALUE.fullmatch(part[2])
            ):
                quoted = part[2].startswith(('"', "'"))
                yield part.start(2) + quoted, part.end(2) - quoted
