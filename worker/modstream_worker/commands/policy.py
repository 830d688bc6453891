"""`modstream policy`: check a policy before it goes live, or look up the one behind a verdict."""

import argparse
import io
import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import msgspec

from modstream.failure import Failure
from modstream.files import FileOptions, read_records
from modstream.item import Item
from modstream.policy import Policy, load_policy
from modstream.policy.rules import Rule
from modstream.policy.words import WordList
from modstream_worker.commands import results

_BATCH = 512


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(required=True, metavar="ACTION")
    check = actions.add_parser("check", help="load a policy, and count what fires on a sample")
    check.set_defaults(action=_check)
    check.add_argument("policy", type=Path, metavar="FILE")
    check.add_argument("sample", nargs="?", type=Path, metavar="SAMPLE", help="as for classify")
    check.add_argument("--model", type=Path, metavar="DIR", help="default: the bundled model")
    check.add_argument("--surface", metavar="NAME", help="for the records that name none")
    check.add_argument("--top", type=int, default=30, metavar="N", help="terms to list")
    FileOptions.add_arguments(check)
    show = actions.add_parser("show", help="print the policy that a verdict's digest names")
    show.set_defaults(action=_show)
    show.add_argument("digest", type=_digest, metavar="DIGEST", help="a verdict's `policy`")
    show.epilog = "Kafka's address and login are the worker's: see docs/settings.md."


def run(arguments: argparse.Namespace) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # terms are Chinese, whatever the locale
    return arguments.action(arguments)


def _digest(word: str) -> str:
    if not re.fullmatch("[0-9a-f]{32}", word):
        raise argparse.ArgumentTypeError("a digest is 32 hexadecimal digits, in lower case")
    return word


def _show(arguments: argparse.Namespace) -> int:
    from modstream_worker.policy_archive import find_snapshot
    from modstream_worker.settings import load_settings

    content = msgspec.msgpack.decode(find_snapshot(load_settings().kafka, arguments.digest))
    print(msgspec.toml.encode({"version": 1} | content).decode(), end="")
    return 0


def _check(arguments: argparse.Namespace) -> int:
    from modstream.engine import Engine  # slow to import

    policy = load_policy(arguments.policy, Engine(arguments.model).model())
    print(f"policy {policy.digest}")
    for check in policy.checks:
        print(f"{check.kind:<7} {_name(check)}: {_size(check)}")
    if not arguments.sample:
        return 0
    records = read_records(arguments.sample, FileOptions.from_arguments(arguments))
    counts = _Counts()
    while batch := list(islice(records, _BATCH)):
        counts.add(policy, batch, arguments.surface)
    print(*counts.report(policy, arguments.top), sep="\n")
    return results.exit_status(counts.failed, counts.failed + counts.records)


def _name(check: WordList | Rule) -> str:
    kind = "rule" if isinstance(check, Rule) else "list"
    if check.name or isinstance(check, Rule):
        return f"{kind} {check.name}"
    return f"{kind} ({check.terms[0]}{', …' if len(check.terms) > 1 else ''})"


def _size(check: WordList | Rule) -> str:
    if isinstance(check, WordList):
        return f"{len(check.terms):,} term{'s' if len(check.terms) > 1 else ''}"
    if check.all:
        return f"groups of {', '.join(str(len(group)) for group in check.all)} terms"
    return ", ".join(check.detect) or "a pattern"


@dataclass
class _Counts:
    """How many records each list, rule and term fired on."""

    records: int = 0
    failed: int = 0
    by_check: Counter[int] = field(default_factory=Counter)  # by the check's `id`
    by_term: Counter[tuple[str, str]] = field(default_factory=Counter)

    def add(self, policy: Policy, batch: Iterable[Item | Failure], surface: str | None) -> None:
        texts, surfaces, record_of = [], [], []
        for item in batch:
            if isinstance(item, Failure):
                self.failed += 1
                continue
            self.records += 1
            for text in item.texts:
                texts.append(text)
                surfaces.append(str(item.surface) if item.has_surface else surface)
                record_of.append(self.records)
        found = [finding for each in policy.find(texts, surfaces).values() for finding in each]
        checks = {(record_of[f.text_number], id(f.check)) for f in found}
        terms = {(record_of[f.text_number], f.term, _name(f.check)) for f in found}
        self.by_check.update(check for _, check in checks)
        self.by_term.update((term, name) for _, term, name in sorted(terms))

    def report(self, policy: Policy, top: int) -> Iterator[str]:
        yield f"\nLists and rules, by how many of {self.records:,} records they fired on"
        acting = [check for check in policy.checks if check.kind != "allow"]
        for check in sorted(acting, key=lambda check: -self.by_check[id(check)]):
            yield f"{self._share(self.by_check[id(check)])}  {check.kind:<7} {_name(check)}"
        yield f"\nTerms and detectors: {len(self.by_term):,} fired"
        for (term, name), count in self.by_term.most_common(top):
            yield f"{self._share(count)}  {term}, of {name}"

    def _share(self, count: int) -> str:
        return f"{count:>7,} {count / max(self.records, 1):>7.2%}"
