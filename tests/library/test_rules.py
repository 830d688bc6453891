from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from modstream import Moderator
from modstream.policy import Policy, load_policy
from modstream.policy.rules import DETECTORS, Rule
from modstream.policy.words import WordList
from tests.scorers import BINARY, ScriptedScorer

EVERYTHING = Rule("review", DETECTORS, name="contacts", category="ads")
EXAMPLE = Path(__file__).parents[2] / "examples" / "policy.toml"


def judge(text, *rules, lists=(), surface=None):
    policy = Policy(lists=lists, rules=rules)
    return policy.judge([text], [surface], BINARY, np.zeros((1, 1), np.float32), mask=True)[0]


def found(text, *rules, **options):
    return [(hit.term, text[hit.start : hit.end]) for hit in judge(text, *rules, **options).hits]


@pytest.mark.parametrize(
    ("detector", "marked"),
    [
        ("phone", "打«13800138000»一起玩"),
        ("phone", "周1 «138 0013 8000» 9点后"),
        ("phone", "«一三八零零一三八零零零»"),
        ("phone", "«①③⑧⓪⓪①③⑧⓪⓪⓪»"),
        ("phone", "«1<b>38</b>00138000»"),
        ("phone", "«138oo138000»"),
        ("phone", "«+86 13800138000»"),
        ("phone", "请拨«021-62008800»"),
        ("phone", "«0912-345-678»"),
        ("phone", "电话«9123 4567»"),
        ("qq", "QQ：«10203»"),
        ("qq", "加群 «一二三 四五六 七八九»"),
        ("qq", "«123456789»是我的扣扣"),
        ("wechat", "加我微信«abc123»"),
        ("wechat", "微信号：«sunshine»"),
        ("wechat", "+v «a b c 1 2 3»"),
        ("wechat", "«abc_def»是我微信"),
        ("url", "看«https://example.org/a?b=1»，很好"),
        ("url", "«example点com»"),
        ("url", "«www。example。cn»"),
        ("url", "«example.ly/3xYz»"),
        ("url", "好的ok。«example.com»"),
        ("url", '<a href="«https://example.com/x»">点这里</a>'),
        ("url", "«198.51.100.7:8080»"),
        ("email", "写信到«a.b@example.com»。"),
        ("email", "«ab12(at)example点cn»"),
        ("id_card", "«11010519491231002X»"),
        ("bank_card", "«6200 0000 0000 0005»"),
    ],
)
def test_a_detector_finds_exactly_the_contact(detector, marked):
    contact = marked.partition("«")[2].partition("»")[0]
    assert found(marked.replace("«", "").replace("»", ""), EVERYTHING) == [(detector, contact)]


@pytest.mark.parametrize(
    "text",
    [
        "售价13800138000元",
        "¥1,380,013,800.00",
        "订单号：13800138000",
        "订单号 6200000000000005",
        "110105194912310021",
        "6200 0000 0000 0006",
        "分辨率1920*1080*120",
        "升级到 13.800.13.8000",
        "版本 10.0.19041.1 和 1.2.3.4",
        "2024-03-15 13:08:00",
        "QQ图片20240315130800.png",
        "QQ 9.7.18.29",
        "qq 2024.10.15 更新",
        "这个群 10000人",
        "被扣 1500000 分",
        "一二三四五，上山打老虎",
        "微信 android 版",
        "微信iphone13闪退",
        "微星b550m主板",
        "原视频是av13800138000",
        "看 readme.md 和 main.py，用的是asp.net",
        "晚上8点live",
        '<img src="https://img.example.com/smile.png">',
    ],
)
def test_detectors_leave_ordinary_numbers_and_names_alone(text):
    assert found(text, EVERYTHING) == []


@pytest.mark.parametrize(
    ("link", "allowed"),
    [
        ("https://example.com/a?b=other.cn", True),
        ("M.Example.com", True),
        ("https://notexample.com", False),
        ("https://example.com.other.cn", False),
        ("https://example.com。other.cn", False),
        ("https://example.com@other.cn", False),
        ("https://other.cn\\@example.com", False),
        ("https://other.cn/example.com", False),
        ("https://ехample.com", False),
    ],
)
def test_only_an_allowed_domain_and_its_subdomains_pass(link, allowed):
    rule = Rule("deny", ["url"], ["example.com"], name="links")
    assert (judge(link, rule).action == "pass") == allowed


def test_a_rule_gives_its_reason_and_a_mask_but_none_of_the_text():
    verdict = judge("打13800138000或13900139000", EVERYTHING)
    [reason] = verdict.reasons
    assert (reason.kind, reason.rule, reason.category) == ("rule", "contacts", "ads")
    assert (verdict.action, verdict.masked) == ("review", "打***********或***********")
    assert [hit.term for hit in verdict.hits] == ["phone", "phone"]


def test_allow_terms_and_surfaces_apply_to_rules():
    assert found("客服 400-820-8820", EVERYTHING, lists=[WordList("allow", ["4008208820"])]) == []
    rule = Rule("deny", ["phone"], name="phones", surfaces=["nickname"])
    actions = [judge("13800138000", rule, surface=name).action for name in ("nickname", None)]
    assert actions == ["block", "pass"]


@pytest.mark.parametrize(
    ("pattern", "text", "selected"),
    [
        (r"日赚\d+", "😀\udc00日赚500元", ["日赚500"]),
        (r"日赚\d+", "能日<b>賺</b>５００元", ["日<b>賺</b>５００"]),
        ("VIP，賺", "ok vip，賺", ["vip，賺"]),
        ("^顶$", "顶", ["顶"]),
        ("^顶$", "顶一下", []),
        ("(a+)+$", "a" * 5_000 + "!", []),
    ],
    ids=range(6),
)
def test_a_pattern_reads_the_text_as_sent_and_plain(pattern, text, selected):
    assert found(text, Rule("deny", pattern=pattern, name="p")) == [("p", s) for s in selected]


def test_a_pattern_that_matches_very_often_leaves_no_match_unmasked():
    assert "a" not in judge("a," * 500, Rule("deny", pattern="a", name="p")).masked


@pytest.mark.parametrize(
    ("text", "terms"),
    [
        ("招兼职，日结", ["兼职", "日结"]),
        ("秒 结的副*业", ["秒结", "副业"]),
        ("兼职" + "好" * 5 + "日结", ["兼职", "日结"]),
        ("兼职" + "好" * 6 + "日结", []),
        ("兼职" + "\u200b<i></i>" * 9 + "日结", ["兼职", "日结"]),
        ("兼职和副业", []),
    ],
)
def test_all_needs_one_term_of_each_group_close_together(text, terms):
    rule = Rule("review", all=[["兼职", "副业"], ["日结", "秒结"]], within=5, name="rates")
    assert [term for term, _ in found(text, rule)] == terms


def test_an_allowed_term_does_not_stand_for_its_group():
    rule = Rule("review", all=[["刷单"], ["日结"]], name="rates")
    assert found("日结的刷单诈骗", rule, lists=[WordList("allow", ["刷单诈骗"])]) == []


def test_all_does_not_join_two_texts():
    policy = Policy(rules=[Rule("review", all=[["兼职"], ["日结"]], name="rates")])
    assert list(policy.find(["兼职", "日结", "日结" + "好" * 99 + "兼职"], [None] * 3)) == [2]


@pytest.mark.parametrize(
    ("text", "action"),
    [
        ("商家微信不回我", "pass"),
        ("警方提醒：刷单诈骗又出新花样", "pass"),
        ("视频在 https://www.bilibili.com/video/BV1xx", "pass"),
        ("加我微信", "review"),
        ("内部优惠券，加 薇❤信 领取", "block"),
    ],
)
def test_the_example_policy(text, action):
    assert Moderator(ScriptedScorer(), EXAMPLE).moderate(text).action == action


def test_a_policy_knows_the_categories_of_its_lists_and_rules(example):
    assert example.categories == {"ads", "fraud", "privacy"}


PIECES = [
    *"1 38 ① 〇 o x . @ 点 com www http:// qq 加 微信 vx abc wei xin <b> &amp; [doge] ㍿".split(),
    *" \n\u202e\u202c\udc00\x02",
    "13800138000",
    '<a title="加">',
]


@pytest.fixture(scope="module")
def example():
    return load_policy(EXAMPLE)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(texts=st.lists(st.lists(st.sampled_from(PIECES)).map("".join), max_size=4))
def test_a_text_has_the_same_findings_alone_and_in_a_batch(example, texts):
    together = example.find(texts, [None] * len(texts))
    for number, text in enumerate(texts):
        alone = example.find([text], [None]).get(0, [])
        assert [finding[1:] for finding in together.get(number, [])] == [f[1:] for f in alone]
        assert all(0 <= finding.start < finding.end <= len(text) for finding in alone)
