"""Pieces of regular expressions that the detectors share. They apply to plain text."""

from modstream.policy.plain_text import END
from modstream.policy.rules import Detector
from modstream.policy.skeletons import STROKES

Detection = tuple[Detector, int, int]  # with its span

NUMERALS = "零〇一幺壹二两贰三叁四肆五伍六陆七柒八捌九玖"
DIGIT = f"[0-9{NUMERALS}]"
FILLER = rf"(?:[^\w\n{END}]|[_{STROKES}])"  # a space, symbol or emoji
# What may stand between a service's name and the account: 号码是, 搜：, 找我👉
LEAD_IN = rf"(?:{FILLER}|[\n号码群是为我的加搜索找聊联系同]|账号|id(?![a-z])){{0,8}}"


def spaced(*words: str) -> str:
    """Any of the words, with or without filler between its characters."""
    return "(?:" + "|".join(f"{FILLER}{{0,2}}".join(word) for word in words) + ")"
