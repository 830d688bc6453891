"""Reads list files, and refuses the terms that would load and then match nothing, or everything."""

import logging
from collections.abc import Iterable

import regex

from modstream.errors import InputError
from modstream.policy.plain_text import plain
from modstream.text.markup import visible

MAX_TERM_CHARACTERS = 256

_UNLESS_MEANT = "if it is meant as written, put `literal = true` in its [[lists]] table"
_REMEDY = f"write one term on each line and nothing else, or, {_UNLESS_MEANT}"
_SEPARATORS = " \t\u3000,，;；、|｜"
_TITLES = frozenset(
    "term terms word words keyword keywords 敏感词 违禁词 屏蔽词 关键词 词语".split()
)
_NO_TERM = regex.compile(r"\s*#(?:\s|$)|sep=.\s*$")  # a comment, or Excel's note of its separator
_QUOTED = regex.compile(r"""(["'])([^"']+)\1""")
_REGULAR_EXPRESSION = regex.compile(
    r"\\[dwsbp.]|\.[*+?{]|\(\?|\{\d+(?:,\d*)?\}|\[[^\[\]]+\][*+?{]|\[\^|\[[^\[\]]*\w-\w[^\[\]]*\]"
    r"|\w\[\w{2,}\]|\[\w{2,}\]\w|\w\|\w|^\^\w|\p{Script=Han}[$]$|\w\?\p{Script=Han}|^/.+/[gi]*$"
)
_ONLY_PUNCTUATION = regex.compile(r"[ -/:-@\[-`{-~]+")
_SEVERAL_TERMS = regex.compile(r"[\t|、]|(?:[,;][^,;]*){3}|(?:\p{Script=Han}{2} +[^ ]*?){4}")
# A phrase may have any of these. When most lines do, the file has columns, numbers or bullets.
_COLUMNS = regex.compile(
    r"[,;=]|\S[ :]+\d+$|^(?:\d+[.)] |[-*•] )|^\*.+\*$"
    r"|\p{Script=Han}[ -/:-@\[-`{-~]|[ -/:-@\[-`{-~]\p{Script=Han}"
)

logger = logging.getLogger(__name__)


def term_problem(term: str, literal: bool = False) -> str | None:
    """Why the term cannot be used, as in "is blank"; None if it can."""
    if len(term) > MAX_TERM_CHARACTERS:
        return f"is longer than {MAX_TERM_CHARACTERS} characters"
    if not plain(term).strip():
        return "is blank"
    if term.isalnum():
        return None
    if not plain(visible(term)).strip():
        return "is only markup, which terms never match; use a rule's `pattern`"
    if not literal and _REGULAR_EXPRESSION.search(term):
        return f"looks like a regular expression, which goes in a rule's `pattern`; {_UNLESS_MEANT}"
    return None


def read_terms(lines: Iterable[str], name: str, literal: bool = False) -> list[str]:
    """One term from each line. Raises `InputError`, naming the line, for any other layout."""
    terms: dict[int, str] = {}
    for number, line in enumerate(lines, 1):
        term = line.strip() if literal else _unwrapped(line)
        if not _NO_TERM.match(line) and (term.isalnum() or plain(term).strip()):
            terms[number] = term
    if not literal:
        _check_layout(terms, name)
    for number, term in terms.items():
        if problem := term_problem(term, literal):
            raise InputError(f"line {number} {problem}")
    return list(terms.values())


def _unwrapped(line: str) -> str:
    """Without the separators and quotes that a spreadsheet or a program leaves around a term."""
    term = line.strip().strip(_SEPARATORS)
    return quoted[2].strip() if (quoted := _QUOTED.fullmatch(term)) else term


def _check_layout(terms: dict[int, str], name: str) -> None:
    marked = {number: term for number, term in terms.items() if not term.isalnum()}
    in_columns = [number for number, term in marked.items() if _COLUMNS.search(plain(term))]
    for number, term in marked.items():
        if "\t" in term or _SEVERAL_TERMS.search(plain(term[: MAX_TERM_CHARACTERS * 2])):
            raise InputError(f"line {number} holds several terms or columns; {_REMEDY}")
        if _ONLY_PUNCTUATION.fullmatch(term):
            raise InputError(f"line {number} is only punctuation; {_REMEDY}")
    if 2 * len(in_columns) > len(terms):
        raise InputError(f"line {in_columns[0]} holds more than a term, as most do; {_REMEDY}")
    if in_columns:
        logger.warning(
            "%s: %d lines, from line %d, have spaces or punctuation; each is read as one phrase",
            *(name, len(in_columns), in_columns[0]),
        )
    if len(terms) > 1 and terms[min(terms)].lower() in _TITLES:
        logger.warning("%s: line %d is a term; put `# ` before a title", name, min(terms))
