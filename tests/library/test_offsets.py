from hypothesis import given, settings
from hypothesis import strategies as st

from modstream.model.bundle import Bundle, bundled_model

encoder = Bundle.open(bundled_model()).encoder()


@settings(derandomize=True, deadline=None)
@given(st.text(st.sampled_from("你好龘，, ab9🖕한é") | st.characters(codec="utf-8")))
def test_offsets_are_the_tokenizers_own(text):
    expected = encoder.tokenizer.encode(text, add_special_tokens=False).offsets
    assert list(map(tuple, encoder.offsets(text).tolist())) == expected
