"""Writes fitted thresholds into a policy file, and leaves the rest of it as it was."""

import os
from pathlib import Path
from typing import Any

import tomlkit

from modstream.files.decoding import decode_all
from modstream.scoring import ModelInfo
from modstream_trainer.evaluation.tuning import Tables, Tuner

_HEADING = "# Fitted for model "


def with_thresholds(
    start: Path | None, out: Path | None, model: ModelInfo, tables: Tables, tuner: Tuner
) -> str:
    """The policy `start`, to be saved as `out`. Without `out`, it names lists by whole paths."""
    lines = decode_all(start.read_bytes()) if start else []
    kept = (line for line in lines if not line.startswith(_HEADING))
    policy: Any = tomlkit.parse("".join(kept).replace("\r\n", "\n"))
    for words in policy.get("lists", []):
        if start and "file" in words:
            words["file"] = _as_seen_from(out, start, words["file"])
    for surface, categories in tables.items():
        scope = policy if surface is None else _table(policy, "surfaces", surface)
        if model.task == "binary":
            scope.pop("categories", None)  # its one category would override what is written here
        for category, limits in categories.items():
            table = _table(scope, "categories", category) if model.task == "multi-label" else scope
            for name, threshold in zip(("review_at", "block_at"), limits[:2], strict=True):
                table[name] = threshold
                if not isinstance(table, tomlkit.items.InlineTable):
                    table[name].comment(
                        f"at or above: {tuner.effect(surface, category, threshold)}"
                    )
    return f"{_HEADING}{model.digest}\n{policy.as_string().lstrip()}"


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
