import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from modstream.model.bundle import Bundle, bundled_model
from modstream.text.sequences import Sequences
from modstream.text.windows import Windowing

encoder = Bundle.open(bundled_model()).encoder()
pieces = st.sampled_from(
    ["你", "好", "龘", "，", ",", " ", "hello", "SB", "9", "🖕", "한", "[SEP]"]
)
texts = st.lists(st.lists(pieces | st.characters(codec="utf-8"), max_size=12).map("".join))
seeded = settings(derandomize=True, deadline=None, max_examples=200)


def rows(sequences):
    return [sequences.take(np.array([row])).ids.tolist() for row in range(len(sequences))]


@seeded
@given(texts)
def test_table_gives_the_ids_that_the_tokenizer_would(batch):
    expected = [encoder.tokenizer.encode(text, add_special_tokens=False).ids for text in batch]
    assert rows(encoder(batch)) == expected


def test_tokenizer_markup_is_ordinary_characters():
    markers = {encoder.tokenizer.token_to_id(name) for name in ("[PAD]", "[SEP]", "[CLS]")}
    assert not markers & set(encoder(["[PAD]你[SEP][CLS]"]).ids.tolist())


def test_emoji_are_told_apart_even_beside_letters():
    [[finger], [thumb], together] = rows(encoder(["🖕", "👍", "a🖕👍"]))
    assert len({finger, thumb, encoder.tokenizer.token_to_id("[UNK]")}) == 3
    assert together[1:] == [finger, thumb]


@seeded
@given(st.lists(st.integers(0, 90), min_size=1, max_size=5))
def test_every_phrase_of_the_overlap_lies_whole_in_a_window(lengths):
    ids = np.concatenate([np.arange(length, dtype=np.int32) for length in lengths])
    windows = Windowing(-1, -2, size=12, overlap=4)(Sequences(ids, np.array(lengths)))
    every = rows(windows.tokens)
    assert all(len(window) <= 12 and (window[0], window[-1]) == (-1, -2) for window in every)
    for length, first, count in zip(lengths, windows.firsts, windows.counts, strict=True):
        for start in range(length):
            phrase = set(range(start, min(start + 4, length)))
            assert any(phrase <= set(window) for window in every[first : first + count])
