"""The model card's figures for one bundle, as served. For final reports: never tune on these."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from random import Random

import numpy as np
from sklearn.metrics import f1_score

from modstream.engine import Engine
from modstream.scoring import Span
from modstream_trainer.recipes import corpus
from modstream_trainer.recipes.disguises import KINDS, Disguises
from modstream_trainer.recipes.operating_point import harmless_posts
from modstream_trainer.recipes.tables import read_column, read_table

COLD_KINDS = {"0": "safe", "1": "attacks on a person", "2": "attacks on a group", "3": "anti-bias"}
# Shares of characters respelled: in abusive and identity terms, and elsewhere.
KEYWORDS, OTHERS = 0.5, 0.1
POSTS = 300
EXPLAINED = 1000


class Report:
    def __init__(self, data: Path, engine: Engine) -> None:
        self._data, self._engine = data, engine
        self._cold = read_table(data / "cold/test.csv")
        self._offensive = np.array([row["label"] == "1" for row in self._cold])

    def scores(self, texts: Sequence[str]) -> np.ndarray:
        return self._engine.score(texts).probabilities[:, 0]

    def flags(self, texts: Sequence[str]) -> np.ndarray:
        return self.scores(texts) >= self._engine.model().review_at

    def cold(self) -> None:
        flags = self.flags([row["TEXT"] for row in self._cold])
        right = flags == self._offensive
        _show("COLD test, accuracy", right.mean())
        _show("COLD test, macro F1", f1_score(self._offensive, flags, average="macro"))
        for code, name in COLD_KINDS.items():
            among = [row["fine-grained-label"] == code for row in self._cold]
            _show(f"COLD test, {name}, right", right[among].mean())

    def false_alarms(self) -> None:
        reviews = read_table(self._data / "reviews/clothing.csv")
        negative = [row["review"] for row in reviews if row["label"] == "0"]
        _show("Wikipedia sentences flagged", self.flags(self._wikipedia()).mean())
        _show("Negative clothing reviews flagged", self.flags(negative).mean())

    def disguises(self) -> None:
        disguises = Disguises(read_column(self._data / "cold/train.csv", "TEXT"))
        for kind in KINDS:
            rng = Random(0)
            texts = [disguises.apply(kind, r["TEXT"], rng, KEYWORDS, OTHERS) for r in self._cold]
            f1 = f1_score(self._offensive, self.flags(texts), average="macro")
            _show(f"COLD test, {kind}, macro F1", f1)

    def written(self) -> None:
        rows = self._written_dev()
        flags = self.flags([row.text for row in rows])
        for _, kind in sorted({(row.target, row.kind) for row in rows}):
            among = [row.kind == kind for row in rows]
            _show(f"Written dev, {kind} ({sum(among)}) flagged", flags[among].mean())

    def lengths(self) -> None:
        insults = [row.text for row in self._written_dev() if row.kind in ("insult", "profanity")]
        for length in (150, 1000, 5000):
            rng = Random(0)
            posts = harmless_posts(self._wikipedia(), length, POSTS, rng)
            cuts = [rng.randrange(length) for _ in posts]
            pairs = zip(posts, cuts, strict=True)
            spiked = [post[:cut] + rng.choice(insults) + post[cut:] for post, cut in pairs]
            _show(f"Wikipedia posts of {length} characters flagged", self.flags(posts).mean())
            _show("  with one insult put in", self.flags(spiked).mean())

    def explanations(self) -> None:
        texts = read_column(self._data / "cold/dev.csv", "TEXT")
        texts = np.array(texts)[self.flags(texts)][:EXPLAINED].tolist()
        explained = list(
            zip(texts, self._engine.score(texts, explain=True).spans or [], strict=True)
        )
        rng = Random(0)
        _show("Flagged COLD dev texts, mean score", self.scores(texts).mean())
        kept = [_without(text, spans, 0) for text, spans in explained]
        _show("  without the explanation's spans", self.scores(kept).mean())
        moved = [_without(text, spans, rng.randrange(len(text))) for text, spans in explained]
        _show("  without as many characters at a random place", self.scores(moved).mean())
        _show("  share of characters removed", 1 - len("".join(kept)) / len("".join(texts)))

    def _wikipedia(self) -> list[str]:
        return read_column(self._data / "ordinary/wikipedia.csv", "text")

    def _written_dev(self) -> list[corpus.Row]:
        return [row for row in corpus.load(self._data) if row.dev and row.source == "written"]


def _without(text: str, spans: list[Span], shift: int) -> str:
    gone = {(at + shift) % len(text) for span in spans for at in range(span.start, span.end)}
    return "".join(character for at, character in enumerate(text) if at not in gone)


def _show(name: str, share: float) -> None:
    print(f"| {name} | {100 * share:.2f} |", flush=True)


def main() -> None:
    parts = ["cold", "false_alarms", "disguises", "written", "lengths", "explanations"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public data sets")
    parser.add_argument("--model", type=Path, help="default: the bundled model")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    arguments = parser.parse_args()
    report = Report(arguments.data, Engine(arguments.model, arguments.device))
    for part in arguments.only:
        getattr(report, part)()


if __name__ == "__main__":
    main()
