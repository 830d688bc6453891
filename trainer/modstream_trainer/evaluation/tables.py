"""An evaluation's figures as tables, for the terminal and the report."""

from typing import Any, NamedTuple

from modstream.verdict import ACTIONS
from modstream_trainer.evaluation.metrics import MEASURES

Figures = dict[str, Any]


class Table(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]


def percent(share: float | None) -> str:
    return "" if share is None else f"{share:.1%}"


def tables(summary: Figures) -> list[Table]:
    """Of `Evaluation.summary`."""
    groups = {"all": summary} | {
        f"{column} = {value}": figures
        for column, values in summary["by"].items()
        for value, figures in values.items()
    }
    if "sensitive" not in summary:  # a plain classifier
        return [_classes(summary, groups)]
    found = [_classes(summary, {"all": summary}), _sensitive(groups)]
    return [*found, _actions(groups)] if "actions" in summary else found


def _classes(summary: Figures, groups: dict[str, Figures]) -> Table:
    named = {f"{name} (macro average)": figures for name, figures in groups.items()}
    named |= {f"class {name}": figures for name, figures in summary["classes"].items()}
    rows = [
        [name, f"{figures['rows']:,}", *(percent(figures.get(m)) for m in ("accuracy", *MEASURES))]
        for name, figures in named.items()
    ]
    return Table("Classes", ["", "Rows", "Accuracy", "Precision", "Recall", "F1"], rows)


def _sensitive(groups: dict[str, Figures]) -> Table:
    rows = []
    for name, figures in groups.items():
        own = figures["sensitive"]
        shares = (percent(own[m]) for m in ("recall", "precision", "false_positive_rate"))
        rows.append([name, f"{figures['rows']:,}", f"{own['rows']:,}", *shares])
    header = ["", "Rows", "Harmful", "Recall", "Precision", "Harmless flagged"]
    return Table("Harmful texts that the model flags, in any category", header, rows)


def _actions(groups: dict[str, Figures]) -> Table:
    rows = []
    for name, figures in groups.items():
        for action in reversed(ACTIONS):
            count, harmful = (figures["actions"][action][key] for key in ("rows", "sensitive"))
            shares = [(count, figures["rows"]), (harmful, figures["sensitive"]["rows"])]
            traffic, recall = (percent(part / whole if whole else None) for part, whole in shares)
            cells = [f"{count:,}", traffic, f"{count - harmful:,}", f"{harmful:,}", recall]
            rows.append([f"{name}: {action}", *cells])
    header = ["", "Rows", "Of traffic", "Harmless", "Harmful", "Of all harmful"]
    return Table("Actions", header, rows)
