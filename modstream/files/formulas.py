"""Users' texts in CSV cells that a spreadsheet will not run."""

import re

_FORMULA = re.compile(r"'*\s*[=+\-@＝＋－＠]")


def escape_formula(text: str) -> str:
    return f"'{text}" if _FORMULA.match(text) else text


def unescape_formula(cell: str) -> str:
    """The text that `escape_formula` was given."""
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell
