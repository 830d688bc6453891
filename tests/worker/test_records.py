import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from modstream import Failure, Item
from modstream.errors import InputError
from modstream.failure import Cause
from modstream_worker.decoders import Decoder
from modstream_worker.kafka.compat.record_limits import MAX_VALUE_BYTES
from modstream_worker.kafka.topics import Topic
from modstream_worker.settings import InputSettings
from modstream_worker.stream.dead_letters import HEADER, DeadLetter, dead_letter
from tests.records import record

quick = settings(derandomize=True, max_examples=150, deadline=None, database=None)
ANY_TEXT = st.text(st.characters(exclude_categories=()))
ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | ANY_TEXT,
    lambda inner: (
        st.lists(inner) | st.dictionaries(st.sampled_from(["text", "id", "surface"]), inner)
    ),
    max_leaves=6,
)
JUNK = Failure(Cause.NOT_JSON, "not JSON")


def decode(value, **options):
    return Decoder(InputSettings(**options)).decode(record(value))


@pytest.mark.parametrize(
    ("value", "options", "expected"),
    [
        (b'{"id": "c1", "text": "hi", "surface": "bio"}', {}, Item("hi", "c1", "bio")),
        (b'{"id": null, "text": ""}', {}, Item("", "texts:2:41")),
        (b'\xef\xbb\xbf{"id": 0, "text": "hi"}', {}, Item("hi", 0)),
        (
            b'{"id": 123456789012345678901234, "text": "hi"}',
            {},
            Item("hi", 123456789012345678901234),
        ),
        (b'{"id": 1, "text": "a\\udc00b"}', {}, Item("a\udc00b", 1)),
        (b'{"id": 1, "data": {"body": "hi"}}', {"text_field": "data.body"}, Item("hi", 1)),
        (
            b'{"id": 1, "title": "a", "blocks": [{"text": "b"}, {"image": 1}]}',
            {"text_field": "title, body,blocks.*.text"},
            Item({"title": "a", "blocks.0.text": "b"}, 1),
        ),
        ('{"你好"'.encode(), {"format": "text"}, Item('{"你好"', "texts:2:41")),
    ],
)
def test_a_good_record_is_read(value, options, expected):
    assert decode(value, **options) == expected


@pytest.mark.parametrize(
    ("value", "reason"),
    [
        (None, Cause.TOMBSTONE),
        (b"", Cause.NOT_JSON),
        (b'{"text": "private', Cause.NOT_JSON),
        pytest.param(b"[" * 100_000, Cause.NOT_JSON, id="deep"),
        pytest.param(b" " * (MAX_VALUE_BYTES + 1), Cause.VALUE_TOO_LARGE, id="large"),
        ('{"text": "你好"}'.encode("gbk"), Cause.NOT_UTF8),
        (b"\0\0\0\0\1\xffprivate", Cause.NOT_JSON),
        (b'"private"', Cause.WRONG_TYPE),
        (b'{"text": ["private"]}', Cause.WRONG_TYPE),
        (b'{"text": "private", "id": true}', Cause.WRONG_TYPE),
        (b'{"text": "private", "surface": 1.5}', Cause.WRONG_TYPE),
        (b'{"text": null, "body": "private"}', Cause.NO_TEXT),
    ],
)
def test_a_bad_record_gets_a_reason_that_does_not_quote_it(value, reason):
    rejection = decode(value)
    assert rejection.cause == reason
    assert "private" not in rejection.error


@quick
@given(st.binary() | ANY_JSON.map(lambda document: json.dumps(document).encode()))
def test_any_value_is_either_rejected_or_read_faithfully(value):
    result = decode(value)
    assert isinstance(result, Failure) or result.text == json.loads(value)["text"]


@quick
@given(*[st.integers(0, 1500).map(bytes)] * 3)
def test_a_dead_letter_always_fits_and_says_whether_it_is_whole(key, value, header):
    topic = Topic("texts.dead", partitions=1, max_bytes=1024)
    original = record(value, key, [(HEADER, header)])
    message = stored_key, stored_value, headers = dead_letter(original, JUNK, topic)
    letter = DeadLetter.read(record(stored_value, stored_key, headers))
    assert topic.fits(message)
    assert letter.source.offset == 41
    kept = (stored_key, stored_value, headers[:-1]) == (key, value, original.headers)
    assert kept if letter.whole else len(key + value + header) > 500


def test_a_dead_letter_of_the_first_format_still_opens_and_a_later_one_is_refused():
    note = (
        b'{"version":1,"reason":"no_text","detail":"text is missing or null",'
        b'"source":{"topic":"texts","partition":0,"offset":7},"whole":true}'
    )
    assert DeadLetter.read(record(b"{}", headers=[(HEADER, note)])).source.offset == 7
    with pytest.raises(InputError, match="later release"):
        DeadLetter.read(record(b"{}", headers=[(HEADER, note.replace(b":1,", b":2,"))]))
