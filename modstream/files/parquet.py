"""Parquet, through pyarrow."""

import io
from collections.abc import Iterator
from typing import Any

from modstream.errors import InputError

_BATCH_ROWS = 1_024


def parquet_rows(stream: io.BufferedReader) -> Iterator[dict[str, Any]]:
    try:
        import pyarrow as arrow  # large, so it is an extra
        from pyarrow.parquet import ParquetFile
    except ImportError:
        raise InputError("reading Parquet needs the extra: install modstream[parquet]") from None
    try:
        file = ParquetFile(stream if stream.seekable() else io.BytesIO(stream.read()))
        # Python has no type for a time in nanoseconds.
        schema = arrow.schema(
            field.with_type(arrow.string()) if arrow.types.is_timestamp(field.type) else field
            for field in file.schema_arrow
        )
        for batch in file.iter_batches(_BATCH_ROWS, use_threads=False):
            yield from batch.cast(schema).to_pylist()
    except (arrow.ArrowException, OSError, OverflowError, ValueError):
        raise InputError("not a readable Parquet file") from None
