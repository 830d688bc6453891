import random
from contextlib import suppress

import pytest

from modstream.errors import InputError
from modstream.files.decoding import decode_all

# The commoner half of GB2312, a few of whose pairs are valid UTF-8 or Big5 as well.
COMMON = [
    bytes([row, cell]).decode("gbk") for row in range(0xB0, 0xD7) for cell in range(0xA1, 255)
]


def test_a_short_gbk_file_is_read_rightly_or_refused():
    rng = random.Random(0)
    terms = ["".join(rng.choices(COMMON, k=rng.randint(1, 4))) for _ in range(500)]
    read = {}
    for term in [*terms, "原味", "AV女", "露b"]:
        with suppress(InputError):
            read[term] = decode_all(term.encode("gbk"))
    assert all(lines == [term] for term, lines in read.items())
    assert len(read) > 300


@pytest.mark.parametrize(
    ("term", "encoding"), [("原味", "gbk"), ("私處", "gbk"), ("你好嗎", "big5")]
)
def test_a_refusal_asks_for_the_encoding_which_then_settles_it(term, encoding):
    with pytest.raises(InputError, match="name the encoding"):
        decode_all(term.encode(encoding))
    assert decode_all(term.encode(encoding), encoding) == [term]


@pytest.mark.parametrize("text", ["原味", "好", "😀", "café", "привет", "25°", "plain"])
def test_short_utf8_is_read(text):
    assert decode_all(text.encode()) == [text]
