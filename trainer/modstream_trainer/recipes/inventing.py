"""Invented contacts, handles and names, for placeholders and as harmless unfamiliar words."""

import re
from random import Random
from string import ascii_letters, ascii_lowercase, digits

_ONSETS = "b c ch d f g h j k l m n p qu r s sh t th v w x y z br cr dr fl st zh".split()
_VOWELS = "a a e e i i o o u y ai ao ia ie ee ou".split()
_ENDINGS = ("", "", "", "n", "ng", "s", "r", "l", "t", "ck", "ss", "son", "ie", "ko", "ski", "tte")
_NICKNAMES = (
    "小鱼 阿杰 夜雨 星河 橘子汽水 一只猫 路人甲 清风 不吃香菜 老王 可乐加冰 南山 团子".split()
)
_DOMAINS = ("com", "com", "cn", "net", "cc", "top", "xyz", "vip", "me", "io")
_PLACEHOLDER = re.compile("@USER|<(?:PHONE|NUM|ID|URL|EMAIL)>")


def word(rng: Random) -> str:
    """Something that could be a foreign name."""
    syllables = [rng.choice(_ONSETS) + rng.choice(_VOWELS) for _ in range(rng.randint(1, 3))]
    return "".join(syllables)[rng.random() < 0.2 :] + rng.choice(_ENDINGS)


def noise(rng: Random, shortest: int, longest: int, alphabet: str = ascii_letters + digits) -> str:
    return "".join(rng.choices(alphabet, k=rng.randint(shortest, longest)))


def handle(rng: Random) -> str:
    stem = word(rng) if rng.random() < 0.5 else noise(rng, 2, 7, ascii_lowercase)
    return stem + rng.choice(("", "", "", "_")) + noise(rng, 0, 6, digits)


def broken_up(contact: str, rng: Random) -> str:
    """In pieces, so that no pattern for a number or a handle matches it."""
    return rng.choice("  -+.~").join(re.findall(f".{{1,{rng.randint(2, 4)}}}", contact))


def name(rng: Random) -> str:
    return rng.choice(
        (word(rng).title(), f"{word(rng)} {word(rng)}", handle(rng), f"@{handle(rng)}")
    )


def filled(text: str, rng: Random) -> str:
    """`text` with an invented value for each placeholder."""
    return _PLACEHOLDER.sub(lambda found: _value(found[0], rng), text)


def _value(placeholder: str, rng: Random) -> str:
    match placeholder:
        case "@USER":
            return f"@{rng.choice(_NICKNAMES) if rng.random() < 0.3 else handle(rng)} "
        case "<PHONE>":
            return "1" + rng.choice("35789") + noise(rng, 9, 9, digits)
        case "<NUM>":
            return rng.choice(digits[1:]) + noise(rng, 5, 9, digits)
        case "<ID>":
            return noise(rng, 2, 5, ascii_lowercase) + noise(rng, 2, 6, digits)
        case "<EMAIL>":
            return f"{handle(rng)}@{word(rng)}.com"
    start, path = rng.choice(("", "", "www.", "http://", "https://")), noise(rng, 0, 6)
    return f"{start}{handle(rng)}.{rng.choice(_DOMAINS)}{rng.choice(('', '/' + path))}"
