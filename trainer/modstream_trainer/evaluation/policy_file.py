"""Writes fitted thresholds into a policy file, and leaves the rest of it as it was."""

import logging
import os
import re
import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Any

import tomlkit

from modstream.files.decoding import decode_all
from modstream.scoring import ModelInfo
from modstream_trainer.evaluation.tuning import Tables, Tuner

_THRESHOLDS = ("review_at", "block_at")
_HEADING = "# Fitted for model "

logger = logging.getLogger(__name__)


def with_thresholds(
    start: Path | None, out: Path | None, model: ModelInfo, tables: Tables, tuner: Tuner
) -> str:
    """The policy `start`, to be saved as `out`. Without `out`, it names lists by absolute paths."""
    lines = decode_all(start.read_bytes()) if start else []
    source = "".join(line for line in lines if not line.startswith(_HEADING)).replace("\r\n", "\n")
    if model.task != "multi-label":
        # Keys that tomlkit adds would separate the first table from the comment above it.
        missing = [name for name in _THRESHOLDS if name not in tomlkit.parse(source)]
        source = "".join(f"{name} = 1\n" for name in missing) + source
    policy: Any = tomlkit.parse(source)
    for words in policy.get("lists", []):
        if start and "file" in words:
            words["file"] = _as_seen_from(out, start, words["file"])
    for surface, categories in tables.items():
        scope = policy if surface is None else _table(policy, "surfaces", surface)
        if model.task == "binary":
            scope.pop("categories", None)  # its one category would override what is written here
        for category, limits in categories.items():
            table = _table(scope, "categories", category) if model.task == "multi-label" else scope
            for name, threshold in zip(_THRESHOLDS, limits[:2], strict=True):
                table[name] = threshold
                if not isinstance(table, tomlkit.items.InlineTable):
                    table[name].comment(
                        f"at or above: {tuner.effect(surface, category, threshold)}"
                    )
    return f"{_HEADING}{model.digest}\n{_written(policy)}"


def _written(policy: tomlkit.TOMLDocument) -> str:
    text = re.sub(r"(# at or above: .*\n)(?=[\[#])", r"\1\n", policy.as_string().lstrip())
    with suppress(tomllib.TOMLDecodeError):
        if tomllib.loads(text) == policy.unwrap():
            return text
    # tomlkit can put a new table among dotted keys, which would then fall inside it.
    logger.warning("the policy's layout and comments could not be kept; its content is")
    return tomlkit.dumps(policy.unwrap())


def _table(parent: Any, group: str, name: str) -> Any:
    inline = isinstance(parent, tomlkit.items.InlineTable)
    if group not in parent:
        parent[group] = tomlkit.inline_table() if inline else tomlkit.table(is_super_table=True)
    if name not in parent[group]:
        parent[group][name] = {}
    return parent[group][name]


def _as_seen_from(out: Path | None, start: Path, name: str) -> str:
    path = start.parent.resolve() / name
    if out is None or Path(name).is_absolute():
        return str(path)
    return os.path.relpath(path, out.parent.resolve())
