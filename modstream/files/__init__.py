"""The one reader of users' files: text, CSV, TSV, JSON, JSON Lines, xlsx and Parquet."""

from modstream.files.columns import column_key
from modstream.files.options import FileOptions
from modstream.files.reading import read_records
from modstream.files.records import Record

__all__ = ["FileOptions", "Record", "column_key", "read_records"]
