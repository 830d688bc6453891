"""The one reader of users' files: text, CSV, TSV, JSON Lines and xlsx."""

from modstream.files.options import FileOptions
from modstream.files.reading import read_records
from modstream.files.records import BadRecord, Record, column_key

__all__ = ["BadRecord", "FileOptions", "Record", "column_key", "read_records"]
