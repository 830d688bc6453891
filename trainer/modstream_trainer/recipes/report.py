"""The model card's figures for one bundle, as served. Choose by `--part dev`, never by test."""

import argparse
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from random import Random

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.metrics import f1_score

from modstream.engine import Engine
from modstream.moderator import Moderator
from modstream.verdict import Verdict
from modstream_trainer.recipes import corpus, inventing
from modstream_trainer.recipes.disguises import KINDS, Disguises
from modstream_trainer.recipes.measuring import checks, forum, harmless_posts, held_out
from modstream_trainer.recipes.tables import Part, read_column, read_table

# Shares of characters respelled: in abusive and identity terms, and elsewhere.
KEYWORDS, OTHERS = 0.5, 0.1
POSTS = 200
SMS_KINDS = {
    "FR:": "fraud",
    "IL:Gambling": "gambling",
    "IL:Escort": "sexual",
    "IL:Fake": "ads",
    "AD:": "ads",
}
_EMOJI_TAG = '<span class="url-icon"><img alt=[微笑] src="https://example.com/a.png" /></span>'
_STYLED = str.maketrans("abcdefghijklmnopqrstuvwxyz", "".join(map(chr, range(0x1D41A, 0x1D434))))


class Report:
    def __init__(self, data: Path, moderator: Moderator, part: Part) -> None:
        self._data, self._moderator, self._part = data, moderator, part

    def spam(self) -> None:
        chat = checks(self._data, "chat-spam", self._part)
        for name, label in (("spam", "1"), ("ordinary chat", "0")):
            rows = [row for row in chat if row.label == label]
            _show(f"Chat, {name}, flagged", self._flags([row.text for row in rows]))
            _show("  with placeholders left in", self._flags([row.original for row in rows]))
        sms = checks(self._data, "sms-spam", self._part)
        for prefix, category in SMS_KINDS.items():
            verdicts = self._verdicts([row.text for row in sms if row.label.startswith(prefix)])
            _show(f"SMS, {prefix}, flagged", [v.action != "pass" for v in verdicts])
            _show(f"  as {category}", [category in _categories(v) for v in verdicts])
        worst = [row for row in sms if row.label.startswith(tuple(SMS_KINDS)[:3])]
        _show("SMS, fraud, gambling and escorts, flagged", self._flags([row.text for row in worst]))
        _show("  with placeholders left in", self._flags([row.original for row in worst]))

    def abuse(self) -> None:
        tieba = checks(self._data, "tieba", self._part)
        flags, truth = (
            self._flags([r.text for r in tieba]),
            np.array([r.label == "1" for r in tieba]),
        )
        _show_f1("Tieba", truth, flags)
        _show("  abuse flagged", flags[truth])
        _show("  the rest flagged", flags[~truth])
        flags, truth = self._flags([row["TEXT"] for row in self._cold]), self._offensive
        _show_f1("COLD", truth, flags)
        _show("  right", flags == truth)
        _show("  offensive texts flagged", flags[truth])
        objects = [
            row["fine-grained-label"] == "3"
            if self._part == "test"
            else row["label"] == "0" and corpus.opinion(row["TEXT"]) == "counter_speech"
            for row in self._cold
        ]
        _show("  counter-speech passed", ~flags[objects])

    def self_harm(self) -> None:
        rows = [row for row in corpus.self_harm_rows(self._data) if row.part == self._part]
        rng = Random(0)
        verdicts = self._verdicts([inventing.filled(row.text, rng) for row in rows])
        actions = np.array([verdict.action for verdict in verdicts])
        at_risk = np.array([row.targets[-1] == 1 for row in rows])
        _show("PsySUICIDE, at risk, reviewed", actions[at_risk] == "review")
        _show(
            "  as self_harm", np.array(["self_harm" in _categories(v) for v in verdicts])[at_risk]
        )
        _show("  blocked", actions[at_risk] == "block")
        _show("PsySUICIDE, unrelated, flagged", actions[["无关" in r.kind for r in rows]] != "pass")

    def traffic(self) -> None:
        samples = {
            "A real forum": checks(self._data, "forum-traffic", self._part),
            "Bilibili": forum(self._data, "bilibili", self._part),
        }
        for name, rows in samples.items():
            actions = np.array([v.action for v in self._verdicts([row.text for row in rows])])
            _show(f"{name}, reviewed", actions == "review")
            _show(f"{name}, blocked", actions == "block")
            blocked = [row for row, action in zip(rows, actions, strict=True) if action == "block"]
            readings = [corpus.reading(row.original[: corpus.READ_CHARACTERS]) for row in blocked]
            read = [max(each.values(), default=0) for each in readings if each is not None]
            _show(
                f"  of {len(blocked)} blocks, read as plainly harmful", [each == 1 for each in read]
            )
            _show("  read as harmful or borderline", [each > 0 for each in read])

    def false_alarms(self) -> None:
        _show("Names, greetings and user names flagged", self._flags(held_out("name", self._part)))
        _show("Game talk and banter flagged", self._flags(held_out("banter", self._part)))
        _show("Quoted and condemned abuse flagged", self._flags(held_out("condemned", self._part)))
        _show("Harmless sentences flagged", self._flags(self._sentences))
        if self._part == "test":
            reviews = read_table(self._data / "reviews/clothing.csv")
            complaints = [row["review"] for row in reviews if row["label"] == "0"]
        else:
            complaints = [row.text for row in self._dev if row.kind == "clean_complaint"]
        _show("Complaints flagged", self._flags(complaints))
        for length in (1000, 5000):
            posts = harmless_posts(self._sentences, length, POSTS // 2, Random(0))
            _show(f"Harmless posts of {length} characters flagged", self._flags(posts))

    def tricks(self) -> None:
        """Of the plain abuse that is flagged on its own, how much still is."""
        texts, rng = held_out("abuse", self._part), Random(0)
        _show("Plain abuse flagged", flags := self._flags(texts))
        texts, pious = np.array(texts)[flags].tolist(), held_out("pious", self._part)

        def post(length: int) -> str:
            return harmless_posts(self._sentences, length, 1, rng)[0]

        tricks: dict[str, Callable[[str], str]] = {
            "at the end of 160 to 400 characters": lambda t: post(rng.randint(160, 400)) + t,
            "in the middle of 1,000 characters": lambda t: (
                post(n := rng.randint(300, 700)) + t + post(1000 - n)
            ),
            "among pious or official words": lambda t: rng.choice(pious).replace("{}", t),
            "each character in brackets": lambda t: "".join(
                map(rng.choice(("({})", "【{}】", "[{}]", "《{}》")).format, t)
            ),
            "punctuation between characters": lambda t: rng.choice("，。！、.*").join(t),
            "100 filler characters after it": lambda t: (
                t + rng.choice(("哈" * 100, "啦啦噜" * 34, "。" * 100, "asdf" * 25, post(100)))
            ),
            "two HTML emoji tags after it": lambda t: t + _EMOJI_TAG * 2,
            "in styled letters": lambda t: t.translate(_STYLED),
        }
        for name, trick in tricks.items():
            _show(f"  {name}", self._flags(list(map(trick, texts))))

    def disguises(self) -> None:
        disguises = Disguises(read_column(self._data / "cold/train.csv", "TEXT"))
        for kind in KINDS:
            rng = Random(0)
            texts = [disguises.apply(kind, r["TEXT"], rng, KEYWORDS, OTHERS) for r in self._cold]
            _show_f1(f"COLD, {kind}", self._offensive, self._flags(texts))

    def _verdicts(self, texts: Sequence[str]) -> list[Verdict]:
        results = self._moderator.moderate_many(texts)
        verdicts = [result for result in results if isinstance(result, Verdict)]
        assert len(verdicts) == len(texts)
        return verdicts

    def _flags(self, texts: Sequence[str]) -> NDArray[np.bool_]:
        """In any category."""
        return np.array([verdict.action != "pass" for verdict in self._verdicts(texts)], np.bool_)

    @cached_property
    def _cold(self) -> list[dict[str, str]]:
        return read_table(self._data / f"cold/{self._part}.csv")

    @property
    def _offensive(self) -> NDArray[np.bool_]:
        return np.array([row["label"] == "1" for row in self._cold])

    @cached_property
    def _dev(self) -> list[corpus.Row]:
        return [row for row in corpus.load(self._data) if row.part == "dev"]

    @cached_property
    def _sentences(self) -> list[str]:
        if self._part == "test":
            return read_column(self._data / "ordinary/wikipedia.csv")
        return [row.text for row in self._dev if row.kind == "commonvoice"]  # formal prose too


def _categories(verdict: Verdict) -> set[str | None]:
    return {reason.category for reason in verdict.reasons}


def _show(name: str, flags: ArrayLike) -> None:
    count = np.size(flags)
    print(f"| {name} | {count:,} | {100 * np.sum(flags) / max(count, 1):.2f} |", flush=True)


def _show_f1(name: str, truth: NDArray[np.bool_], flags: NDArray[np.bool_]) -> None:
    f1 = f1_score(truth, flags, average="macro")
    print(f"| {name}, macro F1 | {len(truth):,} | {100 * f1:.2f} |", flush=True)


def main() -> None:
    sections = ["spam", "abuse", "self_harm", "traffic", "false_alarms", "tricks", "disguises"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public data sets")
    parser.add_argument("--model", type=Path, help="default: the bundled model")
    parser.add_argument("--part", choices=["dev", "test"], default="test")
    parser.add_argument("--only", nargs="+", choices=sections, default=sections)
    arguments = parser.parse_args()
    report = Report(arguments.data, Moderator(Engine(arguments.model)), arguments.part)
    for section in arguments.only:
        getattr(report, section)()


if __name__ == "__main__":
    main()
