"""More examples by rule: labelled ones for the teacher, unlabelled ones for the student."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from random import Random

import rjieba
from corpus import Row
from disguises import Disguises
from lexicon import ABUSE, IDENTITIES

LONGEST = 156  # characters that fit one window

# A term from the lexicon and a harmless word go into the same frames.
_FRAMES = {
    "noun": (
        "{}",
        "你这个{}",
        "楼主就是个{}",
        "一群{}",
        "真是{}",
        "{}一个",
        "哪来的{}",
        "你们这些{}",
    ),
    "slur": ("{}", "又是{}", "这帮{}", "{}又来了", "一看就是{}", "到处都是{}"),
    "adjective": ("你真{}", "你这人太{}了", "没见过你这么{}的", "这些人真是{}"),
    "curse": ("{}", "{}！", "楼上的，{}"),
}
_KIND_WORDS = {
    "noun": "天才 好人 小可爱 高手 学霸 大神 人才 机灵鬼 热心肠 行家 吃货 幸运儿 夜猫子 新人 老手 宝贝",
    "slur": "游客 学生 志愿者 球迷 老乡 年轻人 同行 新手 邻居 熟人 本地人 上班族",
    "adjective": "厉害 聪明 可爱 客气 实在 幽默 细心 温柔 靠谱 能干 勤快 有才 低调 幸运 谦虚 辛苦",
    "curse": "早点休息 祝你全家平安 一路顺风 替我问候阿姨 去忙吧 加油 谢谢你 多喝热水 快去吃饭",
}
_CLAUSE = re.compile(r"[^，。！？,!? ]+[，。！？,!? ]*")
_PEOPLE = re.compile("你们|他们|她们|我们|[你他她]")


@dataclass(frozen=True)
class Levers:
    """How much of each rule the teacher gets."""

    ordinary: int = 30_000  # harmless texts per pass
    swaps: float = 0.3  # share of texts in which an identity or an insult is swapped
    framed: int = 4  # frames per lexicon term
    in_context: float = 0.15  # share of settled texts set among ordinary sentences
    disguised: float = 0.2


class Augmenter:
    def __init__(self, rows: list[Row]) -> None:
        self._labelled = [row for row in rows if row.source != "ordinary"]
        self._ordinary = [row.text for row in rows if row.source == "ordinary"]
        self._harmless = [row.text for row in rows if row.source == "written" and not row.target]
        self.disguises = Disguises(row.text for row in rows)
        tagged = Counter(word for row in rows for word in rjieba.tag(row.text))
        self._words: dict[str, list[str]] = defaultdict(list)
        for (word, part_of_speech), count in tagged.items():
            self._words[part_of_speech] += [word] * round(count**0.5)

    def teacher_pass(self, levers: Levers, chance: Random) -> Iterator[tuple[str, float]]:
        """Every labelled text once, with ordinary and framed ones; each call varies them anew."""
        examples = [*self._framed(levers.framed, chance)]
        for row in self._labelled:
            text = row.text
            if chance.random() < levers.swaps:
                text = chance.choice((IDENTITIES, ABUSE)).swap(text, chance)
            examples.append((text, row.target))
        for text, target in examples:
            in_context = abs(target - 0.5) > 0.45 and chance.random() < levers.in_context
            text = self._in_context(text, chance) if in_context else text
            yield self._perhaps_disguised(text, levers.disguised, chance), target
        for _ in range(levers.ordinary):
            text = chance.choice(self._ordinary)
            text = self._in_context(text, chance) if chance.random() < 0.4 else text
            yield self._perhaps_disguised(text, levers.disguised, chance), 0.0

    def student_texts(self, chance: Random) -> list[str]:
        """One epoch's starting points for `views`."""
        labelled = [row.text for row in self._labelled]
        written = [row.text for row in self._labelled if row.source == "written"]
        framed = [text for text, _ in self._framed(20, chance)]
        ordinary = chance.sample(self._ordinary, len(self._ordinary) // 5)
        return [
            *self._ordinary,
            *labelled * 3,
            *written * 4,
            *framed,
            *(self._in_context(text, chance) for text in [*written * 2, *framed, *ordinary]),
            *(_crossed(text, chance.choice(labelled), chance) for text in labelled + written),
        ]

    def views(self, text: str, chance: Random) -> tuple[str, str]:
        """The teacher judges a variation of `text`, and the student may see that disguised."""
        draw = chance.random()
        if draw < 0.35:
            text = self._reworded(text, chance)
        elif draw < 0.5:
            text = ABUSE.swap(IDENTITIES.swap(text, chance), chance)
        elif draw < 0.56:
            text = _PEOPLE.sub(lambda _: IDENTITIES.pick(chance), text, count=1)
        elif draw < 0.62:
            text = text.rstrip("。.！!？?") + chance.choice(("", "", "。", "！", "？"))
        return text, self._perhaps_disguised(text, 0.3, chance)

    def _perhaps_disguised(self, text: str, share: float, chance: Random) -> str:
        return self.disguises.any(text, chance) if chance.random() < share else text

    def _framed(self, per_term: int, chance: Random) -> Iterator[tuple[str, float]]:
        for term, role in ABUSE.kind_of.items():
            for frame in chance.choices(_FRAMES[role], k=per_term):
                lead = chance.choice(self._ordinary) + " " if chance.random() < 0.4 else ""
                yield lead + frame.format(term), 1.0
                yield lead + frame.format(chance.choice(_KIND_WORDS[role].split())), 0.0

    def _in_context(self, text: str, chance: Random) -> str:
        """`text` among harmless sentences, cut at both ends as a window of a long post is."""
        room = max(0, chance.choice((chance.randint(30, LONGEST), LONGEST)) - len(text))
        before = chance.randint(0, room)
        lead = self._filler(before, chance)
        tail = chance.choice(("。", "，", " ", "")) + self._filler(room - before, chance)
        return lead[len(lead) - before :] + text + tail[: room - before]

    def _filler(self, length: int, chance: Random) -> str:
        text = ""
        while len(text) < length:
            pool = self._harmless if self._harmless and chance.random() < 0.15 else self._ordinary
            text += chance.choice(pool) + chance.choice(("", "", "，", "。"))
        return text

    def _reworded(self, text: str, chance: Random) -> str:
        """Some words replaced by others of their part of speech, to show which words matter."""
        words = rjieba.tag(text)
        share = max(chance.uniform(0.05, 0.25), 1 / len(words))
        return "".join(
            chance.choice(self._words.get(part, [word])) if chance.random() < share else word
            for word, part in words
        )


def _crossed(first: str, second: str, chance: Random) -> str:
    """Some clauses of one text, perhaps followed by some of another."""
    return _clauses(first, chance) + (_clauses(second, chance) if chance.random() < 0.5 else "")


def _clauses(text: str, chance: Random) -> str:
    clauses = _CLAUSE.findall(text) or [text]
    start = chance.randrange(len(clauses))
    return "".join(clauses[start : start + chance.randint(1, 3)])
