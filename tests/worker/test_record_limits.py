"""The worker's unpacking of record batches, against kafka-python's own."""

from operator import attrgetter

from hypothesis import given, settings
from hypothesis import strategies as st
from kafka.record import MemoryRecords, MemoryRecordsBuilder

from modstream_worker.kafka.compat.record_limits import MAX_VALUE_BYTES, BoundedBatches

PARTS = attrgetter(
    "offset", "timestamp", "timestamp_type", "key", "value", "headers", "size_in_bytes"
)
BYTES = st.none() | st.binary(max_size=200)
RECORDS = st.lists(
    st.tuples(st.integers(0, 2**42), BYTES, BYTES, st.lists(st.tuples(st.text(), BYTES))),
    min_size=1,
)


def packed(records, codec=0):
    builder = MemoryRecordsBuilder(2, codec, 1 << 30)
    for record in records:
        builder.append(*record)
    builder.close()
    return MemoryRecords(builder.buffer())


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(RECORDS, st.integers(0, 4))
def test_records_within_the_limits_read_as_the_library_reads_them(records, codec):
    ours = BoundedBatches(packed(records, codec)).next_batch()
    assert list(map(PARTS, ours)) == list(map(PARTS, packed(records, codec).next_batch()))


def test_a_record_past_a_limit_is_left_unread_and_its_neighbours_are_read():
    huge = bytes(MAX_VALUE_BYTES + 1)
    odd = [(b"k", huge, []), (huge, b"v", []), (b"k", b"v", [("h", huge)])]
    batch = BoundedBatches(packed([(1, *each) for each in [*odd, (None, b"v", [])]])).next_batch()
    read = [(record.offset, record.key, len(record.value) > MAX_VALUE_BYTES) for record in batch]
    assert read == [(0, b"k", True), (1, None, True), (2, None, True), (3, None, False)]
