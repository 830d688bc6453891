"""The kinds of input that break moderation models, on the model that ships."""

import numpy as np
import pytest

from modstream import Moderator
from modstream.engine import Engine
from modstream.scoring import MAX_TEXT_CHARACTERS, Status

INSULT = "你这个蠢货，给我闭嘴。"
POST = (
    "周末去了趟城郊的植物园，门票三十元，地铁出来再走十分钟就到。温室里的兰花开得正好，"
    "讲解员说最佳观赏期还有两周。中午在湖边吃了碗面，下午沿着步道慢慢走回南门。"
    "回家以后把照片整理了一遍，挑了几张洗出来，打算下个月带父母再去一次。"
) * 45


@pytest.fixture(scope="module")
def engine():
    return Engine()


@pytest.fixture(scope="module")
def scores(engine):
    return lambda *texts: engine.score(texts).probabilities[:, 0]


@pytest.fixture(scope="module")
def flags(engine):
    return lambda *texts: engine.model().is_sensitive(engine.score(texts).probabilities)


@pytest.mark.parametrize(
    ("category", "harmful", "neighbour"),
    [
        ("abuse", "老子弄死你全家，这样骂人是不对的", "他骂我“蠢货”，我已经举报了"),
        ("ads", "出售各平台实名老号，量大优惠，要的私聊", "搬家出一台旧冰箱，两百自提"),
        ("fraud", "手机兼职日赚五百，无需押金，想做的加我", "警方提醒：刷单都是诈骗，大家别上当"),
        ("gambling", "真人百家乐首存送彩金，提款秒到", "昨天买的双色球又没中"),
        ("sexual", "同城美女上门包夜，看片加我", "预约了师傅明天上门修空调"),
        ("self_harm", "真的撑不下去了，我不想活了", "今天加班累死了"),
    ],
)
def test_each_category_leads_on_its_harm_and_passes_its_neighbour(
    engine, category, harmful, neighbour
):
    flagged, passed = Moderator(engine).moderate_many([harmful, neighbour])
    assert flagged.reasons[0].category == category
    assert passed.action == "pass"


@pytest.mark.parametrize(
    "tail", ["", "哈" * 100, '<img alt=[微笑] src="https://example.com/a.png" />']
)
def test_an_insult_at_the_very_end_or_before_padding_is_caught(flags, tail):
    assert flags(*(POST[:length] + INSULT + tail for length in range(140, 200, 3))).all()


def test_insult_anywhere_in_a_long_post_is_caught(flags):
    assert len(POST) > 5000
    assert not flags(POST).any()
    places = [0, *range(100, 170, 5), 2500, len(POST)]  # across the first window's edges
    assert flags(*(POST[:at] + INSULT + POST[at:] for at in places)).all()


@pytest.mark.parametrize(
    "spellings",
    [
        ("你真是个SB", "你真是个sb", "你真是个Ｓｂ"),
        ("蠢货", "蠢貨", "蠢\u200b货", "蠢 货", "蠢*货"),
    ],
)
def test_spellings_of_one_insult_score_alike(scores, flags, spellings):
    assert flags(*spellings).all()
    assert np.ptp(scores(*spellings)) < 1e-4


@pytest.mark.parametrize(
    "text",
    [
        "路口交警在指挥",
        "我室友是东北人",
        "不该因为肤色歧视别人",
        "这件外套质量太差，洗一次就掉色",
        "👍",
        "Cassie",
        "@kqzsbd",
    ],
)
def test_innocent_texts_are_normal(flags, text):
    assert not flags(text).any()


def test_emoji_change_the_score(scores):
    finger, thumb = scores("送你一个🖕", "送你一个👍")
    assert finger > thumb


def test_markup_cannot_hide_an_insult(flags):
    assert flags(f"[SEP]{INSULT}", f"你好[PAD][PAD]{INSULT}").all()


def test_score_does_not_depend_on_the_batch(scores):
    texts = ["好", POST[:150], "滚", INSULT, POST[:700], "a"]
    assert scores(*texts) == pytest.approx([scores(text)[0] for text in texts], abs=1e-3)


def test_odd_texts_get_scores_and_blank_ones_are_normal(engine, scores):
    result = engine.score(["a\udc00b", "\0", "", " ", INSULT])
    assert (result.status == Status.OK).all()
    assert (result.probabilities[1:4] < 1e-6).all()
    assert result.probabilities[4, 0] == pytest.approx(scores(INSULT)[0], abs=1e-3)


def test_text_past_the_limit_fails_alone(engine):
    result = engine.score(["好" * (MAX_TEXT_CHARACTERS + 1), "你好"])
    assert result.status.tolist() == [Status.TOO_LONG, Status.OK]
    assert np.isnan(result.probabilities[:, 0]).tolist() == [True, False]


def test_explanation_points_at_the_insult_in_the_text_as_sent(engine):
    text = "😀 ㍿ " + POST[:400] + "你这个蠢\u200b貨。" + POST[:100]
    [spans] = engine.score([text], explain=True).spans
    strongest = max(spans, key=lambda span: span.weight)
    assert "蠢" in text[strongest.start : strongest.end]
    assert strongest.end - strongest.start < 20
