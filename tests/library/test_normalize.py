import pytest
import regex
from hypothesis import given, settings
from hypothesis import strategies as st

from modstream.text.folding import LONGEST_FOLD, fold, fold_look_alikes
from modstream.text.markup import visible, visible_with_origins
from modstream.text.normalize import Normalizer

normalize, undisguise = Normalizer(), Normalizer(undisguise=True)
forum_text = st.text(
    st.sampled_from("蠢貨货你sＢa' *.，!…(\u200b\udc00🖕ß㍿é") | st.characters(), max_size=40
)
seeded = settings(derandomize=True, deadline=None, max_examples=200)


@pytest.mark.parametrize(
    ("typed", "plain"),
    [
        ("你真是个SB", "你真是个sb"),
        ("你真是个Ｓｂ", "你真是个sb"),
        ("你真是个 s.b", "你真是个sb"),
        ("n m s l", "nmsl"),
        ("蠢貨", "蠢货"),
        ("蠢\u200b货", "蠢货"),
        ("蠢 货", "蠢货"),
        ("蠢*货", "蠢货"),
        ("★蠢 -_- 货★", "蠢货"),
        ("蠢\u0336货\u0336", "蠢货"),
        ("shǎbī", "shabi"),
        ("妳看著「什麼」", '你看着"什么"'),
        ("🖕🏽", "🖕"),
        ("a\udc00b\0", "ab"),
    ],
)
def test_spellings_of_one_text_meet(typed, plain):
    assert normalize(typed) == plain


@pytest.mark.parametrize("text", ["it's a good day, i'm sure", "好,不好?", "我👍你", "3.5 km"])
def test_meaningful_separators_stay(text):
    assert normalize(text) == text


def test_options_remove_symbols_and_stop_words_and_segment():
    options = Normalizer(remove_symbols=True, segment_words=True, stop_words=("這個", "的"))
    assert options("这个电影，真的好看！").split() == ["电影", "真的", "好看"]


@pytest.mark.parametrize(
    ("typed", "plain"),
    [
        ("𝐬𝐛 🅢🅑 🆂🅱 ꜱʙ ЅВ", "sb sb sb sb sb"),
        ("❶②➂⑷⒌6️⃣", "123456"),
        ("蠢，货，啊", "蠢货啊"),
        ("【蠢】(货)《啊》", "蠢货啊》"),
        ("蠢🌸货🌸啊", "蠢货啊"),
        ("你🐴呢", "你🐴呢"),
        ("好的，走吧", "好的,走吧"),
        ("ᚰ蠢߇货", "蠢货"),
        ("滚" + "啊" * 100 + "10000", "滚啊啊啊10000"),
        ("蠢<b>货</b>&#21834;", "蠢货啊"),
        ("[color=red]蠢[/color]货[笑哭]:cat:", "蠢货😂🐱"),
        ('好<img alt=[微笑] src="https://example.com/a.png" style="width:1em" />', "好🙂"),
        ('蠢<b title="你好">货', "蠢货你好"),
        ("[s][b]", "[sb]"),
    ],
)
def test_disguises_are_seen_through(typed, plain):
    assert undisguise(typed) == plain


@pytest.mark.parametrize("insult", ["你是蠢货", "you moron"])
@pytest.mark.parametrize(
    "place",
    [
        "<{}>",
        "<b {}>",
        '<img alt="{}">',
        '<p class="{}">',
        "<!--{}-->",
        "[color={}][/color]",
        "[{}]",
    ],
)
def test_removing_markup_hides_no_words(place, insult):
    assert insult in undisguise(place.format(insult))


FILLER = r'[^\p{L}\p{M}\p{N},。!?:;"、()《》[\p{Emoji}--[#*]]]'
INSERTED = regex.compile(
    rf"{FILLER}(?<!{FILLER}.)(?:(?<=\p{{Script=Han}}.){FILLER}*+|{FILLER}*+(?=\p{{Script=Han}})"
    rf"|(?<=(?<![a-z'])[a-z].)(?<!'){FILLER}*+(?=[a-z](?![a-z'])))",
    regex.V1,
)


@seeded
@given(st.lists(forum_text, max_size=4))
def test_format_1_bundles_read_texts_by_the_rule_they_were_trained_with(texts):
    assert normalize.many(texts) == [INSERTED.sub("", fold(text)).strip() for text in texts]


@seeded
@given(st.lists(forum_text, max_size=4))
def test_a_text_reads_the_same_in_any_batch_and_grows_within_bounds(texts):
    together = undisguise.many(texts)
    assert together == list(map(undisguise, texts))
    assert len("".join(together)) <= LONGEST_FOLD * len("".join(texts))


@seeded
@given(st.lists(st.sampled_from([*'蠢货<>[]=" /b', "<b ", "[/b]", "<!--", "-->", "&lt;", "[ok]"])))
def test_markup_keeps_every_han_character_and_traces_it_back(parts):
    text = "".join(parts)
    shown, origins = visible_with_origins(text)
    assert shown == visible(text)
    traced = [at for character, at in zip(shown, origins, strict=True) if character in "蠢货"]
    assert sorted(traced) == [at for at, character in enumerate(text) if character in "蠢货"]
    for character, at in zip(*undisguise.with_origins(text), strict=True):
        assert character not in "蠢货" or fold_look_alikes(text[at]) == character


@seeded
@given(forum_text, st.booleans(), st.booleans(), st.booleans())
def test_every_normalised_character_traces_back(text, folds, remove_symbols, segment_words):
    normalized, origins = Normalizer(folds, remove_symbols, segment_words).with_origins(text)
    assert origins == sorted(origins)
    for character, origin in zip(normalized, origins, strict=True):
        assert character.isspace() or character in (fold(text[origin]) if folds else text[origin])
