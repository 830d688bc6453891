"""Records, and the column names by which their parts are found."""

from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

from modstream.errors import InputError
from modstream.failure import Cause, Failure
from modstream.files.options import FileOptions
from modstream.item import Item, valid_id
from modstream.text.normalize import fold

_TEXT_COLUMNS = frozenset(
    {"text", "texts", "content", "comment", "comments", "commenttext", "commentcontent", "review"}
    | {"reviewtext", "utterance", "tweet", "sentence", "message", "body", "post"}
    | {"文本", "文字", "内容", "正文", "句子", "消息", "评论", "评价", "留言", "弹幕", "帖子"}
    | {
        "文本内容",
        "消息内容",
        "评论内容",
        "评价内容",
        "留言内容",
        "弹幕内容",
        "帖子内容",
        "评论文本",
    }
)
_ID_COLUMNS = ("id", "commentid", "评论id", "编号", "序号")
_SURFACE_COLUMNS = ("surface", "场景")
_SEPARATORS = dict.fromkeys(map(ord, " _-"))


@lru_cache(maxsize=1024)
def column_key(name: str) -> str:
    """Names match whatever their case, width, script, spaces, hyphens and underscores."""
    return fold(name).translate(_SEPARATORS)


class Record(Item, kw_only=True, gc=False):
    """An item from a file. Without an id column, its id is its position, counting from 1."""

    line: int  # where it starts in the file
    fields: Mapping[str, Any]  # by `column_key`: strings from a table, any JSON value from JSON

    def get(self, name: str) -> Any:
        return self.fields.get(column_key(name))


def bad_record(cause: Cause, problem: str, identifier: object, line: int) -> Failure:
    return Failure(cause, f"line {line}: {problem}", valid_id(identifier), line)


def text_columns(keys: Iterable[str], options: FileOptions) -> list[str]:
    """The columns that could hold the text. More than one needs the user's word."""
    wanted = {column_key(options.text_column)} if options.text_column else _TEXT_COLUMNS
    found = [key for key in keys if key in wanted]
    return [key for key in found if key == "text"] or found


def the_text_column(candidates: list[str], line: int) -> str:
    if len(candidates) > 1:
        fix = "choose with --text-column" if len(set(candidates)) > 1 else "rename one"
        raise InputError(f"line {line}: the text could be in {' or '.join(candidates)}; {fix}")
    return candidates[0]


def record_id(fields: Mapping[str, Any], position: int, options: FileOptions) -> object:
    for key in (column_key(options.id_column),) if options.id_column else _ID_COLUMNS:
        if (value := fields.get(key)) is not None and value != "":
            return value
    return position


def to_record(
    fields: Mapping[str, Any], text_column: str, identifier: object, line: int
) -> Record | Failure:
    text = fields.get(text_column)
    if isinstance(text, dict):  # one field holds one text
        return bad_record(Cause.WRONG_TYPE, f"{text_column} is not a string", identifier, line)
    surface = next((v for v in map(fields.get, _SURFACE_COLUMNS) if v not in (None, "")), None)
    record = Record.read(text, identifier, surface, line=line, fields=fields)
    if isinstance(record, Failure):
        return bad_record(record.cause, record.error, record.id, line)
    return record
