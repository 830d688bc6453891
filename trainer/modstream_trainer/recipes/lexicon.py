"""The project's word tables, and swaps of one term for another of its kind."""

import re
from collections import defaultdict
from collections.abc import Iterable
from random import Random

from modstream_trainer.recipes.tables import CORPUS, read_table

GROUP_SLOT = "{群体}"


def any_of(terms: Iterable[str]) -> re.Pattern[str]:
    return re.compile("|".join(map(re.escape, sorted(terms, key=len, reverse=True))))


class Terms:
    def __init__(self, file: str, kind_column: str) -> None:
        rows = read_table(CORPUS / "lexicon" / file)
        self.kind_of = {row["term"]: row[kind_column] for row in rows}
        self.by_kind: dict[str, list[str]] = defaultdict(list)
        for term, kind in self.kind_of.items():
            self.by_kind[kind].append(term)
        self.pattern = any_of(self.kind_of)

    def pick(self, rng: Random) -> str:
        return rng.choice(rng.choice(list(self.by_kind.values())))

    def swap(self, text: str, rng: Random) -> str:
        """Every mention of one term in `text` becomes another term of the same kind."""
        if not (found := self.pattern.findall(text)):
            return text
        term = rng.choice(found)
        return text.replace(term, rng.choice(self.by_kind[self.kind_of[term]]))


def _disguises(file: str, column: str) -> dict[str, list[str]]:
    rows = read_table(CORPUS / "lexicon" / file)
    return {row[column]: row["disguises"].split() for row in rows if row["disguises"]}


IDENTITIES = Terms("identities.tsv", "group")
ABUSE = Terms("abuse.tsv", "role")
TERM_DISGUISES = _disguises("abuse.tsv", "term")
CHARACTER_DISGUISES = _disguises("characters.tsv", "character")


def fill_group(text: str, rng: Random) -> str:
    return text.replace(GROUP_SLOT, IDENTITIES.pick(rng))
