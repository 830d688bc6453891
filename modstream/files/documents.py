"""JSON Lines, JSON arrays and other nested records, read by paths as a Kafka record is."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

from modstream.errors import InputError
from modstream.failure import Cause, Failure
from modstream.fields import Fields
from modstream.files.columns import choose_text_columns, find_columns, text_candidates
from modstream.files.decoding import UNDECODABLE, line_problem
from modstream.files.options import FileOptions
from modstream.files.records import Record, as_record, bad_record
from modstream.json_codec import from_json

MAX_DOCUMENT_CHARACTERS = 100_000_000  # it is held whole

Numbered = Iterable[tuple[int, object]]  # each document, or why it is unreadable, with its line


def json_lines(lines: Iterable[str]) -> Numbered:
    for number, line in enumerate(lines, 1):
        if problem := line_problem(line):
            yield number, Failure(Cause.NOT_JSON, problem)
        elif line.strip():
            try:
                yield number, from_json(line)
            except ValueError as error:
                yield number, Failure(Cause.NOT_JSON, str(error))


def json_document(lines: Iterable[str]) -> Numbered:
    """The elements of an array, or a lone object. A string stands for a record with that text."""
    whole, characters = [], 0
    for number, line in enumerate(lines, 1):
        whole.append(line)
        characters += len(line)
        if characters >= MAX_DOCUMENT_CHARACTERS:
            raise InputError(f"has over {MAX_DOCUMENT_CHARACTERS:,} characters; use JSON Lines")
        if UNDECODABLE in line:
            raise InputError(f"line {number}: {line_problem(line)}")
    try:
        document = from_json("".join(whole))
    except ValueError as error:
        raise InputError(f"{error}; if each line is a record, give --format jsonl") from None
    elements = document if isinstance(document, list) else [document]
    return enumerate(({"text": each} if isinstance(each, str) else each for each in elements), 1)


def document_records(documents: Numbered, options: FileOptions) -> Iterator[Record | Failure]:
    """The first record that has a text decides which field all later records are read from."""
    text: Sequence[str] = ()

    @lru_cache(maxsize=64)
    def fields_of(names: tuple[str, ...], text: tuple[str, ...]) -> Fields:
        texts, identifier, surface, keep = find_columns(names, text, options)
        if not (text or text_candidates(names, options)):
            texts = ["text"]  # a title must not pass for a body under an unknown name
        return Fields(texts, identifier or "id", surface or "surface", keep)

    for position, (line, document) in enumerate(documents, 1):
        if isinstance(document, Failure):
            yield bad_record(document.cause, document.error, position, line)
            continue
        columns = document if isinstance(document, dict) else {}
        text = text or choose_text_columns(columns, options, line)
        item = fields_of(tuple(columns), tuple(text)).read(document, position)
        if not text and isinstance(item, Failure) and item.cause == Cause.NO_TEXT:
            item = Failure(item.cause, "has no text field; name it with --text-column", item.id)
        yield as_record(item, line, columns)
