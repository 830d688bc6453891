"""How many invented, disguised contacts the detectors find: `python -m benchmarks.detectors`."""

from collections import Counter
from pathlib import Path

from modstream.policy import Policy
from modstream.policy.rules import DETECTORS, Rule

CONTACTS = Path(__file__).with_name("disguised_contacts.tsv")


def main() -> None:
    rows = [line.split("\t") for line in CONTACTS.read_text(encoding="utf-8").splitlines()]
    policy = Policy(rules=[Rule("review", DETECTORS, name="contacts")])
    findings = policy.find([text for _, text in rows], [None] * len(rows))
    found: Counter[str] = Counter()
    for number, (detector, text) in enumerate(rows):
        if any(finding.term == detector for finding in findings.get(number, ())):
            found[detector] += 1
        else:
            print(f"missed {detector}: {text}")
    for detector, total in Counter(detector for detector, _ in rows).items():
        print(f"{detector}: {found[detector]} of {total}")
    print(f"all: {found.total()} of {len(rows)}")


if __name__ == "__main__":
    main()
