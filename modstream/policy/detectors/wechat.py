"""WeChat ids. Any word could be one, so each needs WeChat's name, or a nickname for it, nearby."""

import re
from collections.abc import Iterator

from modstream.policy.detectors.disguises import DIGIT, FILLER, LEAD_IN, NUMERALS, Detection, spaced

_CONTEXT = 24  # characters before an id that may announce it
_WEI, _XIN = "(?:[微薇威徽维围唯溦嶶v]|wei)", "(?:[信芯心❤♥x]|xin)"
_NAME = rf"(?<![a-z])(?:{spaced('wx', '卫星', '绿泡泡')}|{_WEI}{FILLER}{{0,2}}{_XIN}|wechat|🛰)"
_ADD = rf"[加佳家+➕私]{FILLER}{{0,2}}(?:我|个|下|一下)?{FILLER}{{0,2}}"
_PART = rf"[a-z0-9{NUMERALS}]"

# Every name has one of these characters, and a search for one character is quick.
_ANY_NAME = re.compile("[微薇威徽维围唯溦嶶卫绿🛰vw]")
_ID = rf"(?P<id>{_PART}(?: {_PART}(?![a-z0-9])){{5,19}}|{_PART}(?:{_PART}|[_-]){{5,19}})"
_ID_ENDS = r"(?![a-z0-9_@]|\.[a-z0-9]|://| ?[元块万亿円])"
_NAME_THEN_ID = re.compile(
    rf"(?:(?P<name>{_NAME})|(?<![a-z]){_WEI}(?![a-z]))"
    rf"(?P<lead_in>{LEAD_IN}){_ID}{_ID_ENDS}"
)
_NAME_AFTER_ID = re.compile(_NAME)
_ID_BEFORE = re.compile(rf"(?<![a-z0-9_.-]){_ID}{FILLER}{{0,3}}这?是?我的?\Z")
_ADD_BEFORE = re.compile(rf"{_ADD}\Z")
_GIVES_ID = re.compile("[:号]|id")
_DIGITS = re.compile(DIGIT)
_GENERATED_ID = re.compile(r"wxid_[a-z0-9]{6,20}")


def find_wechat_ids(text: str) -> Iterator[Detection]:
    done = 0
    for hint in _ANY_NAME.finditer(text):
        if hint.start() >= done and (span := _id_near(text, hint.start())):
            yield "wechat", *span
            done = span[1]


def _id_near(text: str, at: int) -> tuple[int, int] | None:
    if found := _GENERATED_ID.match(text, at):
        return found.span()
    if found := _NAME_THEN_ID.match(text, at):
        signs = (
            bool(found["name"])
            + bool(_ADD_BEFORE.search(text, max(0, at - _CONTEXT), at))
            + bool(_GIVES_ID.search(found["lead_in"]) or found["lead_in"].startswith("我"))
        )
        if signs >= (1 if _is_unlike_a_word(found["id"]) else 2):
            return found.span("id")
    if text[at - 1] in "我的" and _NAME_AFTER_ID.match(text, at):
        found = _ID_BEFORE.search(text, max(0, at - _CONTEXT), at)
        if found and _is_unlike_a_word(found["id"]):
            return found.span("id")
    return None


def _is_unlike_a_word(account: str) -> bool:
    """`微信 android` and `微信iphone13` name products."""
    return len(_DIGITS.findall(account)) >= 3 or "_" in account or " " in account
