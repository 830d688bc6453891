import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from modstream.text.normalize import Normalizer, fold, fold_with_origins

normalize = Normalizer()
forum_text = st.text(
    st.sampled_from("蠢貨货你sＢ *.，!\u200b\udc00🖕ß㍿é") | st.characters(), max_size=40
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


@seeded
@given(forum_text)
def test_folded_text_is_utf8_of_bounded_length_and_traces_back(text):
    folded, origins = fold_with_origins(text)
    assert len(folded.encode()) <= 16 * len(text)
    assert all(c in fold(text[origin]) for c, origin in zip(folded, origins, strict=True))


@seeded
@given(forum_text, st.booleans(), st.booleans(), st.booleans())
def test_every_normalised_character_traces_back(text, folds, remove_symbols, segment_words):
    normalized, origins = Normalizer(folds, remove_symbols, segment_words).with_origins(text)
    assert origins == sorted(origins)
    for character, origin in zip(normalized, origins, strict=True):
        assert character.isspace() or character in (fold(text[origin]) if folds else text[origin])
