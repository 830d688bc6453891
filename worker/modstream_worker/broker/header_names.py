"""Brokers accept header names that are not UTF-8; kafka-python cannot read past one."""

from functools import cache
from typing import Any

from kafka.record.default_records import DefaultRecordBatch


class _LenientBytes(bytearray):
    def __getitem__(self, index: Any) -> Any:
        item = super().__getitem__(index)
        return _LenientBytes(item) if isinstance(index, slice) else item

    def decode(self, encoding: str = "utf-8", errors: str = "replace") -> str:
        return super().decode(encoding, errors)


@cache
def tolerate_invalid_header_names() -> None:
    """Read such a name with replacement characters, so that it cannot wedge its partition."""
    read_strictly = DefaultRecordBatch._read_msg

    def read(batch: DefaultRecordBatch) -> object:
        try:
            return read_strictly(batch)
        except UnicodeDecodeError:
            batch._buffer = _LenientBytes(batch._buffer)
            return read_strictly(batch)

    DefaultRecordBatch._read_msg = read
