import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from modstream import Moderator
from modstream.policy import Policy, term_search
from modstream.policy.findings import MAX_REPORTED_HITS
from modstream.policy.words import WordList
from modstream.text.folding import fold
from tests.scorers import ScriptedScorer


def judge(text, *lists, surface=None):
    moderator = Moderator(ScriptedScorer(), Policy(lists=lists))
    return moderator.moderate(text, surface, mask=True)


def found(text, *lists):
    return [text[f.start : f.end] for f in Policy(lists=lists).find([text], [None]).get(0, [])]


@pytest.mark.parametrize(
    ("term", "text", "selected"),
    [
        ("蠢货", "你个蠢貨啊", "蠢貨"),
        ("蠢貨", "你个蠢货啊", "蠢货"),
        ("蠢货", "😀蠢\u200b货", "蠢\u200b货"),
        ("蠢货", "你个蠢 * 货啊", "蠢 * 货"),
        ("蠢货", "你个蠢.货啊", "蠢.货"),
        ("蠢货", "你个蠢\n货啊", "蠢\n货"),
        ("蠢货", "看看，蠢，货！", "蠢，货"),
        ("加薇信", "请加👩‍🔧薇❤️信吧", "加👩‍🔧薇❤️信"),
        ("加薇信", "请加，薇，信领取", "加，薇，信"),
        ("加薇信", "请加“薇信”领取", "加“薇信"),
        ("蠢货", "他说“蠢，货”就走了", "蠢，货"),
        ("sb", "你真是个Ｓｂ吧", "Ｓｂ"),
        ("sb", "你是s.b吧", "s.b"),
        ("fuck", "oh f u c k you", "f u c k"),
        ("weixin", "加我wei xin吧", "wei xin"),
        ("vx", "加vx12345", "vx"),
        ("ass", "that ass's owner", "ass"),
        ("ass", "he said 'ass'", "ass"),
        ("buy now", "please BUY  NOW ok", "BUY  NOW"),
        ("buy now", "please buynow ok", "buynow"),
        ("strasse", "die Straße", "Straße"),
        ("株式会社", "某㍿", "㍿"),
        ("你🐴", "去你 🐴的", "你 🐴"),
        ("🖕", "送你🖕🏿", "🖕"),
        ("bad.com", "见 www.BAD.com/x", "BAD.com"),
        ("别走，加我", "喂别走,加我吧", "别走,加我"),
        ("don't care", "I DON’T care at all", "DON’T care"),
        ("加微信", "加<b>微</b>信领红包", "加<b>微</b>信"),
        ("加微信", "加&nbsp;微&nbsp;&#20449;吧", "加&nbsp;微&nbsp;&#20449;"),
        ("加微信", "加[doge]微信", "加[doge]微信"),
        ("[doge]", "好[doge]啊", "[doge]"),
        ("加微信", '看<img alt="加微信">图', "加微信"),
        ("加微信", "快来添加\n微\n信", "加\n微\n信"),
        ("加微信", "加微微信领红包", "加微微信"),
        ("加微信", "请添加微信号", "加微信"),
        ("加微信", "快\u202e信微加\u202c吧", "信微加"),
        ("idiot", "you idiooot", "idiooot"),
        ("idiot", "hi idiot there", "idiot"),
        ("fuck", "fffuckkkk", "fffuckkkk"),
        ("asshole", "a s s h o l e", "a s s h o l e"),
        ("idiot", "you іdіοt", "іdіοt"),
        ("sb", "你个🅢🅑", "🅢🅑"),
        ("蠢货", "你个蠢1货", "蠢1货"),
        ("蠢货", "你个蠢x货", "蠢x货"),
        ("蠢货", "你个蠢丶货", "蠢丶货"),
        ("傻b", "你个傻B啊", "傻B"),
        ("哈哈", "哈哈哈哈", "哈哈哈哈"),
        ("xxx", "see x x x now", "x x x"),
        ("250", "你个250。", "250"),
        ("250", "你个2 5 0", "2 5 0"),
        ("13700215586", "打137-0021-5586", "137-0021-5586"),
        ("casino", "去 www.casino.example 玩", "casino"),
        ("赌博", "聚众赌博罪", "赌博"),
        ("幹", "幹！", "幹"),
        ("賭", "去赌一把", "赌"),
    ],
)
def test_a_term_is_found_through_its_disguise(term, text, selected):
    assert found(text, WordList("deny", [term])) == [selected]


@pytest.mark.parametrize(
    ("term", "text"),
    [
        ("ass", "class"),
        ("ass", "assume"),
        ("ass", "cl\u200bass"),
        ("ass", "it was so"),
        ("sb", "it's b"),
        ("penis", "the pen is blue"),
        ("hell", "he'll come"),
        ("89", "1989年"),
        ("他妈", "别管他，妈妈来了"),
        ("他妈", "别管他。妈妈来了"),
        ("他妈", "别管他……妈妈来了"),
        ("加微信", "欢迎参加！微信群稍后公布"),
        ("加微信", "加薇信"),
        ("c++", "vitamin c"),
        ("你🐴", "你好"),
        ("赌博", "不要赌\n博客更新了"),
        ("赌博", "不要赌<br>博客更新了"),
        ("加微信", "欢迎参加\r\n微信群稍后公布"),
        ("89", "只要8.9元"),
        ("89", "只要3.89元"),
        ("250", "这瓶水2.50元"),
        ("250", "上半场25-0"),
        ("250", "版本2.5.0"),
        ("250", "一共2550个"),
        ("13点", "指数今天涨了1.3点"),
        ("sb", "原视频是BV1sb411x7Qk"),
        ("sb", "用户 user_sb_01"),
        ("sm", "详情 https://example.com/A6sm3Xy"),
        ("sm", "图床 https://sm.example.com"),
        ("casino", "见 example.com/tag/casino/2"),
        ("口交", "路口交警在指挥"),
        ("口交", "进出口交易会"),
        ("操", "体操队"),
        ("god", "good"),
        ("ass", "as"),
        ("他妈的", "这是他妈妈的手机"),
        ("妈妈", "你妈"),
        ("杀人", "一局杀3人"),
        ("加群", "加qq群"),
        ("幹", "这个饼干很好吃"),
        ("幹", "你在干啥"),
    ],
)
def test_letters_that_merely_line_up_are_no_hit(term, text):
    assert found(text, WordList("deny", [term])) == []


@pytest.mark.parametrize(
    ("term", "text", "selected"),
    [
        ("加微信", "快加薇信吧", ["加薇信"]),
        ("加微信", "快家 威*芯吧", ["家 威*芯"]),
        ("加微信", "快加WeiXin吧", ["加WeiXin"]),
        ("加微信", "kuai jia wei xin ba", ["jia wei xin"]),
        ("加微信", "家卫星", []),
        ("西安", "你先走", []),
        ("先", "去西安", []),
        ("安", "很难看", []),
        ("他", "a table", []),
        ("加微信", "加w e i x i n", ["加w e i x i n"]),
        ("加微信", "快加1薇1信", ["加1薇1信"]),
        ("加微信", "加薇薇信", ["加薇薇信"]),
        ("加微信", "大家微信都有吧", []),
        ("加微信", "商家微信不回我", []),
        ("加微信", "损害国家威信", []),
        ("加微信", "增加威信", []),
        ("赌博", "成都播出", []),
        ("银行卡", "高价收yinhangka", ["yinhangka"]),
        ("银行卡", "高价收银航卡", ["银航卡"]),
        ("约炮", "同城 乐炮", ["乐炮"]),
        ("绿帽", "送你一顶lü帽", ["lü帽"]),
        ("绿帽", "送你一顶lv帽", ["lv帽"]),
    ],
)
def test_matching_by_sound_keeps_to_whole_syllables_and_words(term, text, selected):
    assert found(text, WordList("deny", [term], sound=True)) == selected


def test_an_allow_term_cancels_only_the_hits_inside_it():
    lists = WordList("deny", ["口交", "警察局"]), WordList("allow", ["路口交警"])
    assert judge("路口交警在指挥", *lists).action == "pass"
    verdict = judge("路口交警察局，口交", *lists)
    assert [(hit.term, hit.start) for hit in verdict.hits] == [("警察局", 3), ("口交", 7)]


def test_the_severest_of_lists_and_model_decides_but_the_label_is_the_models():
    lists = WordList("review", ["刷单", "蠢貨"]), WordList("deny", ["蠢货"])
    assert judge("刷单", *lists).action == "review"
    assert judge("刷单 0.95", *lists).action == "block"
    verdict = judge("蠢货", *lists)
    assert (verdict.action, verdict.label, len(verdict.hits)) == ("block", "normal", 1)


def test_a_list_can_be_kept_to_some_surfaces():
    words = WordList("deny", ["管理员"], surfaces=["nickname"])
    actions = [judge("管理员", words, surface=s).action for s in ("nickname", "comment", None)]
    assert actions == ["block", "pass", "pass"]


def test_no_hit_spans_two_texts_of_a_batch():
    policy = Policy(lists=[WordList("deny", ["蠢货", "货🐴"], sound=True)])
    assert list(policy.find(["蠢", "货", "🐴", "", "\x02蠢货"], [None] * 5)) == [4]


@pytest.mark.parametrize("unit", ["哈", "哈 ", "加微", "ab"])
def test_nested_terms_on_a_repetitive_text_are_examined_a_bounded_number_of_times(
    unit, monkeypatch
):
    examined = []
    monkeypatch.setattr(
        term_search, "is_false_match", lambda text, places, *_: examined.append(len(places))
    )
    text = unit * 5_000
    verdict = judge(text, WordList("deny", [(unit * count).strip() for count in range(1, 100)]))
    assert sum(examined) <= 10 * len(text)
    assert set(verdict.masked) <= {"*", " "}


def test_masking_covers_hits_beyond_those_reported():
    verdict = judge("好蠢 货" * 2_000, WordList("deny", ["蠢货"]))
    assert len(verdict.hits) == MAX_REPORTED_HITS
    assert verdict.masked == "好***" * 2_000


SPELLINGS = {"蠢": "蠢", "货": "货貨", "株": "株㈱", "f": "fFｆ𝐟", "i": "iİí"}
TERMS = ["蠢货", "货株蠢", "蠢fi货", "ss", "株式会社", "货🐴"]
INSERTED = st.text(" *~\u200b\ufe0f\u0301😀🏿", max_size=3)
NOISE = st.text(
    st.sampled_from([*"蠢货貨株ßﬁ㍿½…İ 👩‍🔧🐴\udc00\0，s"]) | st.characters(), max_size=20
)


def letters(text):
    return "".join(character for character in fold(text) if character.isalnum())


@settings(derandomize=True, deadline=None, max_examples=300)
@given(NOISE, st.sampled_from(TERMS[:3]), NOISE, st.data())
def test_every_hit_selects_the_text_that_matched(before, term, after, data):
    pieces = [data.draw(st.sampled_from(SPELLINGS[character])) for character in term]
    planted = pieces[0] + "".join(data.draw(INSERTED) + piece for piece in pieces[1:])
    text = before + planted + after
    verdict = judge(text, WordList("deny", TERMS))

    spans = [(hit.term, hit.start, hit.end) for hit in verdict.hits]
    if "㈱" not in planted:  # it folds to (株), and brackets part a sentence
        assert (term, len(before), len(before) + len(planted)) in spans
    for hit_term, start, end in spans:
        selected = text[start:end]
        assert letters(hit_term) in letters(selected)
        assert fold(hit_term)[0] in fold(selected[0])
        assert fold(hit_term)[-1] in fold(selected[-1])
        assert verdict.masked[start:end] == "*" * len(selected)
    covered = {index for _, start, end in spans for index in range(start, end)}
    assert all(verdict.masked[i] == text[i] for i in range(len(text)) if i not in covered)


def test_each_list_that_hits_gives_one_reason_with_its_name_and_category():
    adverts = WordList("review", ["刷单", "返利"], name="adverts", category="ads")
    verdict = judge("刷单返利", adverts, WordList("deny", ["刷单"]))
    reasons = [(r.kind, r.action, r.rule, r.category) for r in verdict.reasons]
    assert reasons == [("term", "block", None, None), ("term", "review", "adverts", "ads")]
