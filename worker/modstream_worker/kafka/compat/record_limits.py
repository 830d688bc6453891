"""Unpacks record batches within limits, so that no sender can wedge a partition or use up memory.

kafka-python expands a batch and unpacks its headers however large they are, and stops for good at
a batch that it cannot parse.
"""

import gzip
import io
from collections.abc import Callable, Iterator
from typing import Any

import lz4.frame
import zstandard
from kafka.record.default_records import DefaultRecordBatch
from kafka.record.util import decode_varint
from msgspec import Struct

MAX_VALUE_BYTES = 4 << 20  # room for the longest text with every character escaped
MAX_EXPANDED_BYTES = 64 << 20  # of one compressed batch
MAX_HEADERS = 1000

# Stand-ins for the value of a record past those limits, and of one in a batch that cannot be
# parsed. Both are too large to be decoded or copied anywhere. Their pages are never touched, so
# they take no memory.
_UNREAD = bytes(MAX_EXPANDED_BYTES)
MALFORMED = bytes(MAX_EXPANDED_BYTES)
_CHUNK_BYTES = 64 << 10
# Snappy is left to the library: it cannot expand far.
_OPENERS: dict[int, Callable[[io.BytesIO], Any]] = {
    DefaultRecordBatch.CODEC_GZIP: gzip.open,
    DefaultRecordBatch.CODEC_LZ4: lz4.frame.open,
    DefaultRecordBatch.CODEC_ZSTD: lambda file: zstandard.ZstdDecompressor().stream_reader(
        file, read_across_frames=True
    ),
}


class _Record(Struct, gc=False):
    """What the library's fetcher reads of a record."""

    size_in_bytes: int
    offset: int
    timestamp: int
    timestamp_type: int
    key: bytes | None
    value: bytes | None
    headers: list[tuple[str, bytes | None]]
    checksum: None = None

    def validate_crc(self) -> bool:
        return True  # the batch holds the checksum


class BoundedBatches:
    """Stands in for the library's `MemoryRecords`."""

    def __init__(self, batches: Any) -> None:
        self._batches = batches
        self._current: Any = None

    @property
    def expanded_bytes(self) -> int:
        """Of the batch that is being read."""
        return len(self._current._buffer) if self._current is not None else 0

    def next_batch(self) -> Any:
        batch = self._current = self._batches.next_batch()
        if isinstance(batch, DefaultRecordBatch):
            batch.__class__ = _BoundedBatch
        return batch


class _BoundedBatch(DefaultRecordBatch):
    __slots__ = ()

    def __iter__(self) -> Iterator[_Record]:
        next_offset, stand_in = self.base_offset, _UNREAD
        try:
            if (content := self._expanded()) is not None:
                self._buffer = content  # type: ignore[misc]  # a slot of the library's
                for record in self._parse(content):
                    yield record
                    next_offset = record.offset + 1
                return
        except Exception:  # brokers accept some batches that these codecs refuse, each in its way
            stand_in = MALFORMED
        for offset in range(next_offset, self.next_offset):
            yield _Record(0, offset, self.max_timestamp, self.timestamp_type, None, stand_in, [])

    def _expanded(self) -> bytes | None:
        """The records' bytes, unless they are too many."""
        opener = _OPENERS.get(self.compression_type)
        if opener is None:
            self._maybe_uncompress()
            return bytes(self._buffer[self._pos :])
        content = io.BytesIO()
        with opener(io.BytesIO(self._buffer[self._pos :])) as stream:
            while chunk := stream.read(_CHUNK_BYTES):
                content.write(chunk)
                if content.tell() > MAX_EXPANDED_BYTES:
                    return None
        return content.getvalue()

    def _parse(self, content: bytes) -> Iterator[_Record]:
        base_offset, clock = self.base_offset, self.timestamp_type
        first_time = self.first_timestamp
        append_time = self.max_timestamp if clock == self.LOG_APPEND_TIME else None
        value: bytes | None
        end = 0
        for _ in range(self.records_count):
            size, at = decode_varint(content, end)
            end = at + size
            time_delta, at = decode_varint(content, at + 1)  # past the unused attributes
            offset_delta, at = decode_varint(content, at)
            key_size, key_at = decode_varint(content, at)
            value_size, value_at = decode_varint(content, key_at + max(key_size, 0))
            header_count, at = decode_varint(content, value_at + max(value_size, 0))
            if header_count > MAX_HEADERS or size - value_size > MAX_VALUE_BYTES:
                key, value, headers = None, _UNREAD, []
            else:
                key = _field(content, key_at, key_size)
                too_large = value_size > MAX_VALUE_BYTES
                value = _UNREAD if too_large else _field(content, value_at, value_size)
                headers = list(_headers(content, at, header_count)) if header_count else []
            timestamp = append_time or first_time + time_delta
            yield _Record(size, base_offset + offset_delta, timestamp, clock, key, value, headers)


def _field(content: bytes, at: int, size: int) -> bytes | None:
    return content[at : at + size] if size >= 0 else None


def _headers(content: bytes, at: int, count: int) -> Iterator[tuple[str, bytes | None]]:
    for _ in range(count):
        size, at = decode_varint(content, at)
        name = content[at : at + size].decode(errors="replace")  # brokers accept any bytes
        size, at = decode_varint(content, at + size)
        yield name, _field(content, at, size)
        at += max(size, 0)
