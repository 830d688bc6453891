import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from kafka.consumer.fetcher import ConsumerRecord

from modstream.errors import InputError
from modstream_worker.kafka.compat.record_limits import MAX_VALUE_BYTES
from modstream_worker.kafka.topics import Topic
from modstream_worker.settings import InputSettings
from modstream_worker.stream.dead_letters import HEADER, DeadLetter, dead_letter
from modstream_worker.stream.records import Decoder, Reason, Rejection, Request

quick = settings(derandomize=True, max_examples=150, deadline=None, database=None)
ANY_TEXT = st.text(st.characters(exclude_categories=()))
ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | ANY_TEXT,
    lambda inner: (
        st.lists(inner) | st.dictionaries(st.sampled_from(["text", "id", "surface"]), inner)
    ),
    max_leaves=6,
)
JUNK = Rejection(Reason.NOT_JSON, "not JSON")


def record(value, key=None, headers=()):
    fields = {"topic": "texts", "partition": 2, "offset": 41, "key": key, "value": value}
    return ConsumerRecord(
        **dict.fromkeys(ConsumerRecord._fields) | fields | {"headers": [*headers]}
    )


def decode(value, **options):
    return Decoder(InputSettings(**options)).decode(record(value))


@pytest.mark.parametrize(
    ("value", "options", "expected"),
    [
        (b'{"id": "c1", "text": "hi", "surface": "bio"}', {}, Request("c1", "hi", "bio")),
        (b'{"id": null, "text": ""}', {}, Request("texts:2:41", "")),
        (b'\xef\xbb\xbf{"id": 0, "text": "hi"}', {}, Request(0, "hi")),
        (
            b'{"id": 123456789012345678901234, "text": "hi"}',
            {},
            Request(123456789012345678901234, "hi"),
        ),
        (b'{"id": 1, "text": "a\\udc00b"}', {}, Request(1, "a\udc00b")),
        (b'{"id": 1, "data": {"body": "hi"}}', {"text_field": "data.body"}, Request(1, "hi")),
        ('{"你好"'.encode(), {"format": "text"}, Request("texts:2:41", '{"你好"')),
    ],
)
def test_a_good_record_is_read(value, options, expected):
    assert decode(value, **options) == expected


@pytest.mark.parametrize(
    ("value", "reason"),
    [
        (None, Reason.TOMBSTONE),
        (b"", Reason.NOT_JSON),
        (b'{"text": "private', Reason.NOT_JSON),
        pytest.param(b"[" * 100_000, Reason.NOT_JSON, id="deep"),
        pytest.param(b" " * (MAX_VALUE_BYTES + 1), Reason.VALUE_TOO_LARGE, id="large"),
        ('{"text": "你好"}'.encode("gbk"), Reason.NOT_UTF8),
        (b'"private"', Reason.WRONG_TYPE),
        (b'{"text": ["private"]}', Reason.WRONG_TYPE),
        (b'{"text": "private", "id": true}', Reason.WRONG_TYPE),
        (b'{"text": "private", "surface": 1}', Reason.WRONG_TYPE),
        (b'{"text": null, "body": "private"}', Reason.NO_TEXT),
    ],
)
def test_a_bad_record_gets_a_reason_that_does_not_quote_it(value, reason):
    rejection = decode(value)
    assert rejection.reason == reason
    assert "private" not in rejection.detail


@quick
@given(st.binary() | ANY_JSON.map(lambda document: json.dumps(document).encode()))
def test_any_value_is_either_rejected_or_read_faithfully(value):
    result = decode(value)
    assert isinstance(result, Rejection) or result.text == json.loads(value)["text"]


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
