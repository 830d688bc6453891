"""Which of a file's columns, or JSON fields, hold each part of a record."""

from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from modstream.errors import InputError
from modstream.files.options import FileOptions
from modstream.text.folding import fold

_TEXTS = frozenset(
    {"text", "texts", "content", "comment", "comments", "commenttext", "commentcontent", "review"}
    | {"reviewtext", "utterance", "tweet", "sentence", "message", "body", "post"}
    | {"文本", "文字", "内容", "正文", "句子", "消息", "评论", "评价", "留言", "弹幕", "帖子"}
    | {"文本内容", "消息内容", "评论内容", "评价内容", "留言内容", "弹幕内容", "帖子内容"}
    | {"评论文本"}
)
_TITLES = ("title", "posttitle", "subject", "headline", "标题", "帖子标题", "笔记标题", "文章标题")
_IDS = ("id", "commentid", "评论id", "编号", "序号")
_SURFACES = ("surface", "场景")
_NOT_BODIES = frozenset({*_TITLES, *_IDS, *_SURFACES, ""})
_SEPARATORS = dict.fromkeys(map(ord, " _-"))
_LONGEST_NAME = 100


class Columns(NamedTuple):
    """Names as the file spells them. One that the user gave and the file lacks stays as given."""

    texts: list[str]
    id: str | None
    surface: str | None
    keep: list[str]


def column_key(name: str) -> str:
    """Names match whatever their case, width, script, spaces, hyphens and underscores."""
    return _key(name[:_LONGEST_NAME])


@lru_cache(maxsize=1024)
def _key(name: str) -> str:
    return fold(name).translate(_SEPARATORS)


def text_candidates(names: Collection[str], options: FileOptions) -> list[str]:
    """Those of `names` that the user has chosen or, failing that, that could hold the text."""
    if options.text_columns:
        return _among(names, [column_key(name) for name in options.text_columns])
    if "text" in names:
        return ["text"]
    if _NOT_BODIES.issuperset(map(column_key, names)):
        return _among(names, _TITLES)
    return _among(names, ["text"]) or _among(names, _TEXTS)


def titles(names: Iterable[str]) -> list[str]:
    return _among(names, _TITLES)


def choose_text_columns(names: Collection[str], options: FileOptions, line: int) -> Sequence[str]:
    """The columns that the user chose, or the only one that could hold the text, or none."""
    found = [name for name in text_candidates(names, options) if column_key(name) not in _TITLES]
    if not options.text_columns and len(found) > 1:
        among = " or ".join(map(column_key, found))
        raise InputError(
            f"line {line}: the text could be in {among}; choose with --text-column, once or more"
        )
    return options.text_columns or found


def find_columns(names: Collection[str], text: Sequence[str], options: FileOptions) -> Columns:
    """Unless the user has chosen the texts, titles are moderated beside `text`."""
    spellings = {column_key(name): name for name in names} | {name: name for name in names}

    def spelled(path: str) -> str:
        if path in spellings:
            return spellings[path]
        first, dot, rest = path.partition(".")
        return (
            spellings.get(column_key(path)) or spellings.get(column_key(first), first) + dot + rest
        )

    def one(chosen: str | None, usual: Sequence[str]) -> str | None:
        if chosen:
            return spelled(chosen)
        return next((spelled(key) for key in usual if key in spellings), None)

    texts = [*([] if options.text_columns else titles(names)), *map(spelled, text)]
    return Columns(
        list(dict.fromkeys(texts)),
        one(options.id_column, _IDS),
        one(options.surface_column, _SURFACES),
        list(map(spelled, options.keep)),
    )


def _among(names: Iterable[str], keys: Collection[str]) -> list[str]:
    return [name for name in names if column_key(name) in keys]
