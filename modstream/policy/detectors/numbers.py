"""Phone, QQ, ID-card and bank-card numbers."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date

import phonenumbers
from stdnum import luhn
from stdnum.cn import ric
from stdnum.exceptions import ValidationError

from modstream.policy.detectors.disguises import DIGIT, FILLER, LEAD_IN, NUMERALS, Detection, spaced
from modstream.policy.rules import Detector

_VALUES = str.maketrans(NUMERALS + "oli", "0011122233445566778899" + "011")
_CONTEXT = 20  # characters before a number that may say what it is
_LONGEST = 19  # digits

_TWIN = rf"[oli](?=[oli]{{0,2}}{FILLER}?{DIGIT})"  # a letter for 0 or 1
_RUN = re.compile(rf"{DIGIT}(?:{FILLER}{{0,3}}+(?:{DIGIT}|{_TWIN})){{4,}}+(?:{FILLER}?x(?![a-z]))?")
_GROUP = re.compile(rf"[0-9{NUMERALS}olix]+")
# Numbers in a usual format, looked for inside a run that is not a number as a whole.
_USUAL = re.compile(
    r"(?<![0-9])(?:[0-9]{17}x|[0-9]{5,}+|1[0-9]{2}([ -])[0-9]{4}\1[0-9]{4}|0[0-9]{2,3}-[0-9]{7,8})"
    r"(?![0-9])"
)
_NO_CONTACT = re.compile(
    r"(?:19|20)\d\d([-/.])\d\d?\1\d\d?(?!\d).*|.*\d:\d\d.*"  # a date or time
    r"|\d+\.\d+|\d{1,3}(?:,\d{3})+(?:\.\d+)?"  # an amount
    r"|(?=.*\d\d)\d\d?(?:\.\d+)+"  # a version
)

_QQ_NAMES = spaced(
    "qq", "扣扣", "抠抠", "叩叩", "寇寇", "蔻蔻", "秋秋", "口口", "企鹅", "q群", "q号"
)
_QQ = re.compile(rf"(?<![a-z])(?:{_QQ_NAMES}|🐧){LEAD_IN}\Z")
_QQ_HINT = re.compile(rf"(?:(?<![a-z0-9])q|[扣抠群裙]|君羊){LEAD_IN}\Z")
_QQ_AFTER = re.compile(rf"{FILLER}{{0,3}}(?:这?是?我的?{_QQ_NAMES}|{_QQ_NAMES}(?:群|号|联系))")
_PHONE = re.compile(
    rf"(?:电话|致电|来电|电联|热线|手机号|拨打|联系|(?<![a-z])(?:tel|phone|call|whatsapp|vx?|wx)){LEAD_IN}\Z"
)
_SOMETHING_ELSE = re.compile(
    r"(?:(?:订单|单号|编号|货号|快递|物流|流水|序列|条码|版本|价格|售价|金额|uid|isbn)"
    rf"{LEAD_IN}|[¥$€£] ?|[a-z][-_/=#.]?|[0-9][_/=.]|=)\Z"
)
_UNIT_OR_SUFFIX = re.compile(
    r" ?(?:[元块万亿円%]|[美日欧韩港][元币]|公里|字节)|[a-z_]|\.(?:[a-z]{3}|\d)"
)

_DIALLED = re.compile(r"1[3-9]\d{9}|0\d{9,11}|[48]00\d{7}|861[3-9]\d{9}")
_PHONE_GROUPS = {(3, 4, 4), (3, 8), (7, 4), (3, 3, 4), (2, 11), (2, 3, 4, 4)}
_CARD = re.compile(r"(?:62|60|9[45])\d{14,17}|(?:4\d|5[1-5]|35)\d{14}|3[47]\d{13}")


@dataclass(frozen=True)
class _Number:
    written: str
    groups: list[str]
    digits: str
    before: str
    after: str

    @property
    def is_spelled_out(self) -> bool:
        """Nobody writes a price or a measurement digit by digit, or in Chinese numerals."""
        return len(self.groups) == len(self.digits) or not "".join(self.groups).isascii()


def find_numbers(text: str) -> Iterator[Detection]:
    for run in _RUN.finditer(text):
        if whole := list(_identify(text, *run.span())):
            yield from whole
            continue
        for part in _USUAL.finditer(text, *run.span()):
            if part.span() != run.span():
                yield from _identify(text, *part.span())


def _identify(text: str, start: int, end: int) -> Iterator[Detection]:
    written = text[start:end]
    groups = _GROUP.findall(written)
    digits = "".join(groups).translate(_VALUES)
    if len(digits) > _LONGEST or _NO_CONTACT.fullmatch(written):
        return
    if _UNIT_OR_SUFFIX.match(text, end) and not _QQ_AFTER.match(text, end):
        return
    before = text[max(0, start - _CONTEXT) : start]
    number = _Number(written, groups, digits, before, text[end : end + _CONTEXT])
    if detector := _kind_of(number):
        yield detector, start - (detector == "phone" and before.endswith("+")), end


def _kind_of(number: _Number) -> Detector | None:
    if _is_qq(number):
        return "qq"
    if len(number.digits) < 8:
        return None
    is_announced = bool(_PHONE.search(number.before))
    if not is_announced and _SOMETHING_ELSE.search(number.before):
        return None
    if _is_id_card(number.digits):
        return "id_card"
    if _is_bank_card(number):
        return "bank_card"
    return "phone" if _is_phone(number, is_announced) else None


def _is_qq(number: _Number) -> bool:
    digits = number.digits
    if not (digits.isdecimal() and len(digits) <= 10 and digits[0] != "0"):
        return False
    if _QQ.search(number.before) or _QQ_AFTER.match(number.after):
        return True
    # 扣 also deducts, and 裙 is also a skirt, so after these the number must be unlike an amount.
    return len(digits) >= 7 and not digits.endswith("000") and bool(_QQ_HINT.search(number.before))


def _is_phone(number: _Number, is_announced: bool) -> bool:
    digits = number.digits
    if not digits.isdecimal():
        return False
    if number.before.endswith("+") and not digits.endswith("0000") and _is_valid("+" + digits):
        return True
    if not _DIALLED.fullmatch(digits):
        return is_announced and len(digits) == 8 and _is_valid(digits, "HK", "MO")
    lengths = tuple(map(len, number.groups))
    is_usual = len(lengths) == 1 or lengths in _PHONE_GROUPS or digits[0] == "0"
    return (is_usual or is_announced or number.is_spelled_out) and _is_valid(digits, "CN", "TW")


def _is_valid(digits: str, *regions: str) -> bool:
    try:
        parsed = (phonenumbers.parse(digits, region) for region in regions or (None,))
        return any(map(phonenumbers.is_valid_number, parsed))
    except phonenumbers.NumberParseException:
        return False


def _is_id_card(digits: str) -> bool:
    # Not `ric.is_valid`, which refuses the card of anyone older than their county's code.
    if not (len(digits) == 18 and digits[:17].isdecimal() and digits[0] != "0"):
        return False
    try:
        born = ric.get_birth_date(digits)
    except ValidationError:
        return False
    return (
        date(1900, 1, 1) <= born <= date.today()
        and ric.calc_check_digit(digits) == digits[17].upper()
    )


def _is_bank_card(number: _Number) -> bool:
    in_fours = all(len(group) in (4, 6) for group in number.groups[:-1])
    is_card = _CARD.fullmatch(number.digits) and luhn.is_valid(number.digits)
    return bool(is_card) and (in_fours or number.is_spelled_out)
