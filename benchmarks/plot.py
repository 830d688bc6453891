"""The bar chart in docs/performance.md."""

from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from modstream.runners.cores import usable_cores


def plot_rates(rates: dict[str, float], texts: str, path: Path) -> None:
    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "modstream"})
    figure = Figure(figsize=(7.5, 2.9), layout="constrained")
    axes = figure.subplots()
    colours = ["#1f6fb2" if "modstream" in name else "#9aa3ad" for name in rates]
    bars = axes.barh(list(rates), list(rates.values()), color=colours)
    axes.bar_label(bars, [f"{rate:,.0f}" for rate in rates.values()], padding=4)
    axes.set_xlabel(f"{texts} a second on {usable_cores()} cores")
    axes.set_xlim(0, 1.1 * max(rates.values()))
    axes.invert_yaxis()
    axes.tick_params(left=False)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, metadata={"Date": None})
