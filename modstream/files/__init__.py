"""The one reader of users' files: text, CSV, TSV, JSON Lines and xlsx."""

from modstream.files.options import FileOptions
from modstream.files.reading import read_records
from modstream.files.records import Record, column_key

__all__ = ["FileOptions", "Record", "column_key", "read_records"]
