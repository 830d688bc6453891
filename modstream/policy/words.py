"""Word lists, and what they share with rules. Fields are named as in a policy file."""

from collections.abc import Sequence
from typing import Literal, get_args

from msgspec import Struct

Kind = Literal["allow", "deny", "review"]  # in order of precedence
KINDS: tuple[Kind, ...] = get_args(Kind)


class Check(Struct, frozen=True, omit_defaults=True, kw_only=True):
    name: str | None = None
    category: str | None = None
    surfaces: Sequence[str] = ()  # empty: everywhere


class WordList(Check, frozen=True):
    kind: Kind
    terms: Sequence[str]
    sound: bool = False
    literal: bool = False  # terms that look like mistakes are meant
