"""How input records are read, and what verdicts carry."""

from typing import Annotated, Literal

from pydantic import (
    Field,
)

from modstream_worker.settings.sections import Section

FieldPath = Annotated[str, Field(pattern=r"^[^.]+(\.[^.]+)*$")]


class InputSettings(Section):
    format: Literal["json", "text"] = "json"
    """`json`, or `text` when each value is the UTF-8 text itself"""
    text_field: FieldPath = "text"
    """Path to the text, such as `data.body`"""
    id_field: FieldPath = "id"
    """Path to the id"""
    surface_field: FieldPath = "surface"
    """Path to the surface, which selects thresholds in the policy"""


class OutputSettings(Section):
    text: bool = False
    """Echo the text in each verdict"""
    masked: bool = False
    """Add the text with word-list hits masked"""
    explain: bool = False
    """Add the spans that drove the score"""
