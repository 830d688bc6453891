"""One form for each character, whatever its case, width, accent, script or style."""

import unicodedata
from collections.abc import Callable
from functools import cache

import opencc
import regex

LONGEST_FOLD = 4  # characters; one Arabic ligature would expand to 18

_INVISIBLE = regex.compile(
    r"[\p{Cc}\p{Cf}\p{Cs}\p{Default_Ignorable_Code_Point}\p{Script=Inherited}"
    r"\p{Emoji_Modifier}\u0488\u0489\u2800]"
)
_ACCENTED_LATIN = regex.compile(r"\p{Script=Latin}")
HAN = regex.compile(r"\p{Script=Han}")
# Quotes and dashes, then Taiwan and Hong Kong forms that OpenCC's character table lacks.
_VARIANTS = (
    dict.fromkeys("“”„「」『』", '"')
    | dict.fromkeys("‘’", "'")
    | dict.fromkeys("—–―", "-")
    | dict(zip("妳牠著瞭揹鍊簷衞敍枱鑛痺睪暱甦", "你它着了背链檐卫叙台矿痹睾昵苏", strict=True))
)
# Cyrillic and Greek twins of Latin letters, then radicals and kana that pass for Han characters.
_TWINS = dict(zip("авекмнорстухѕіјαβεικνορτυχηɡ", "abekmhopctyxsijabeikvoptuxng", strict=True))
_TWINS |= dict(
    zip(
        "⻢⻔⻅⻋⻓⻛⻜⻝⻥⻦⻩⻰⻄⻉⻘⻤⺟⺠ロカタエニィ",
        "马门见车长风飞食鱼鸟黄龙西贝青鬼母民口力夕工二亻",
        strict=True,
    )
)
_STYLED_LETTER = regex.compile(
    r"(?:(?:CIRCLED|SQUARED|PARENTHESIZED) LATIN \w+ LETTER|LATIN LETTER SMALL CAPITAL"
    r"|REGIONAL INDICATOR SYMBOL LETTER) ([A-Z])$"
)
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


def _fold_character(character: str) -> str:
    plain = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", character).casefold())
    return "".join(map(_fold_part, plain)) if len(plain) <= LONGEST_FOLD else character


def _fold_look_alike(character: str) -> str:
    if letter := _STYLED_LETTER.search(unicodedata.name(character, "")):
        return letter[1].lower()
    if not HAN.match(plain := _fold_character(character)):
        number = unicodedata.numeric(character, -1)
        if unicodedata.category(character) == "No" and number in range(100):
            return str(int(number))
    return "".join(_TWINS.get(part, part) for part in plain)


class FoldTable(dict[int, str]):
    """A `str.translate` table that fills itself as characters are met."""

    def __init__(self, fold_character: Callable[[str], str]) -> None:
        self._fold_character = fold_character

    def __missing__(self, code: int) -> str:
        folded = self._fold_character(chr(code))
        if len(self) < _REMEMBERED_CHARACTERS:
            self[code] = folded
        return folded


_FOLDS, _LOOK_ALIKES = FoldTable(_fold_character), FoldTable(_fold_look_alike)


def fold(text: str) -> str:
    """Remove differences of case, width, accent and script, and drop invisible characters.

    Each character folds on its own, to at most four, so offsets can be traced back.
    """
    return text.translate(_FOLDS)


def fold_look_alikes(text: str) -> str:
    """As `fold`, and also reads styled letters, fancy digits and twins from other scripts."""
    return text.translate(_LOOK_ALIKES)
