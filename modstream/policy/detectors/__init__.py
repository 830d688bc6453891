"""Finds contact details and personal numbers, through the ways in which people disguise them."""

from collections.abc import Iterator, Sequence

from modstream.policy.detectors.addresses import find_addresses, is_allowed
from modstream.policy.detectors.numbers import find_numbers
from modstream.policy.detectors.wechat import find_wechat_ids
from modstream.policy.findings import Finding
from modstream.policy.plain_text import PlainTexts
from modstream.policy.rules import Rule

_SEARCHES = (
    (find_numbers, {"phone", "qq", "id_card", "bank_card"}),
    (find_wechat_ids, {"wechat"}),
    (find_addresses, {"url", "email"}),
)


class Detectors:
    def __init__(self, rules: Sequence[Rule]) -> None:
        self._rules = rules
        wanted = {detector for rule in rules for detector in rule.detect}
        self._searches = [search for search, detectors in _SEARCHES if wanted & detectors]

    def find(self, texts: PlainTexts) -> Iterator[Finding]:
        for search in self._searches:
            for detector, start, end in search(texts.joined):
                for rule in self._rules:
                    domains = rule.allowed_domains if detector == "url" else ()
                    # As sent, since folding would let a look-alike pass for an allowed domain.
                    if domains and is_allowed(texts.as_sent(start, end), domains):
                        continue
                    if detector in rule.detect:
                        yield Finding(*texts.locate(start, end), detector, rule)
