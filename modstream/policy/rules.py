"""Rules, for what a word list cannot express. Fields are named as in a policy file."""

from collections.abc import Sequence
from typing import Literal, get_args

from modstream.policy.words import Check, Kind

Detector = Literal["phone", "qq", "wechat", "url", "email", "id_card", "bank_card"]
DETECTORS: tuple[Detector, ...] = get_args(Detector)


class Rule(Check, frozen=True):
    """Has one of `detect`, `pattern` and `all`."""

    kind: Kind
    detect: Sequence[Detector] = ()
    allowed_domains: Sequence[str] = ()
    pattern: str | None = None
    all: Sequence[Sequence[str]] = ()
    within: int | None = None  # characters between the groups' terms; None: the whole text
    sound: bool = False
