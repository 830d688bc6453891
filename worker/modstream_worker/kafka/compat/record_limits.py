"""Changes to kafka-python's reading, so that no sender can wedge a partition or exhaust memory."""

import gzip
import io
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import lz4.frame
import zstandard
from kafka.consumer.fetcher import Fetcher
from kafka.record.default_records import DefaultRecord, DefaultRecordBatch

MAX_VALUE_BYTES = 4 << 20  # room for the longest text with every character escaped
MAX_EXPANDED_BYTES = 64 << 20  # of one compressed batch

# Stand-ins for a value past those limits, and for one in a batch that cannot be parsed. Both are
# too large to be decoded or copied anywhere. Their pages are never touched, so they take no memory.
_UNREAD = bytes(MAX_EXPANDED_BYTES)
MALFORMED = bytes(MAX_EXPANDED_BYTES)
_BYTES_PER_PLACE = 8192
_RECORDS_PER_STEP = 8
_CHUNK_BYTES = 64 << 10
# Snappy is left to the library: it cannot expand far.
_OPENERS: dict[int, Callable[[io.BytesIO], Any]] = {
    DefaultRecordBatch.CODEC_GZIP: gzip.open,
    DefaultRecordBatch.CODEC_LZ4: lz4.frame.open,
    DefaultRecordBatch.CODEC_ZSTD: lambda file: zstandard.ZstdDecompressor().stream_reader(
        file, read_across_frames=True
    ),
}
_append = Fetcher._append


@cache
def read_safely() -> None:
    """Applies to every consumer in this process."""
    DefaultRecordBatch.__iter__ = _records
    Fetcher._append = _append_by_weight


def _append_by_weight(fetcher: Fetcher, drained: Any, part: Any, places: int, *rest: Any) -> int:
    """A large record takes several of a poll's places, which bounds the poll's size in bytes."""
    before = part.bytes_read
    count = _append(fetcher, drained, part, min(places, _RECORDS_PER_STEP), *rest)
    return max(count, (part.bytes_read - before) // _BYTES_PER_PLACE)


def _records(batch: DefaultRecordBatch) -> Iterator[DefaultRecord]:
    next_offset, stand_in = batch.base_offset, _UNREAD
    try:
        if _expand(batch):
            for record in _parse(batch):
                yield record
                next_offset = record.offset + 1
            return
    except Exception:  # brokers accept some batches that these codecs refuse, each in its own way
        stand_in = MALFORMED
    for offset in range(next_offset, batch.next_offset):
        yield DefaultRecord(
            0, offset, batch.max_timestamp, batch.timestamp_type, None, stand_in, []
        )


def _parse(batch: DefaultRecordBatch) -> Iterator[DefaultRecord]:
    for _ in range(batch.records_count):
        try:
            record = batch._read_msg()
        except UnicodeDecodeError:  # brokers accept header names that are not UTF-8
            batch._buffer = _LenientBytes(batch._buffer)
            record = batch._read_msg()
        if record._value and len(record._value) > MAX_VALUE_BYTES:
            record._value = _UNREAD
        yield record


def _expand(batch: DefaultRecordBatch) -> bool:
    """Decompress in place, unless the result would be too large."""
    if opener := _OPENERS.get(batch.compression_type):
        with opener(io.BytesIO(batch._buffer[batch._pos :])) as stream:
            content = bytearray()
            while chunk := stream.read(_CHUNK_BYTES):
                content += chunk
                if len(content) > MAX_EXPANDED_BYTES:
                    return False
        batch._buffer, batch._pos = content, 0
    else:
        batch._maybe_uncompress()
    return True


class _LenientBytes(bytearray):
    def __getitem__(self, index: Any) -> Any:
        item = super().__getitem__(index)
        return _LenientBytes(item) if isinstance(index, slice) else item

    def decode(self, encoding: str = "utf-8", errors: str = "replace") -> str:
        return super().decode(encoding, errors)
