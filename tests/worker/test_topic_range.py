import argparse
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from modstream.errors import InputError
from modstream_worker.kafka.topic_range import TopicRange, parse_bound


def test_a_bound_is_an_offset_a_time_or_an_age():
    assert parse_bound("1200") == 1200
    assert parse_bound("2025-03-01T08:00+08:00") == datetime(2025, 3, 1, tzinfo=UTC)
    age = datetime.now(UTC) - parse_bound("90m")
    assert abs(age - timedelta(minutes=90)) < timedelta(seconds=10)


@settings(derandomize=True, max_examples=200, database=None)
@given(st.text("0123456789-:+TZdhm ²", max_size=24))
def test_any_word_is_a_usable_bound_or_is_refused(word):
    try:
        bound = parse_bound(word)
    except argparse.ArgumentTypeError:
        return
    assert bound >= 0 if isinstance(bound, int) else bound.tzinfo is not None


def test_a_range_that_runs_backwards_is_refused():
    with pytest.raises(InputError, match="later than"):
        TopicRange(parse_bound("1h"), parse_bound("2h"))
