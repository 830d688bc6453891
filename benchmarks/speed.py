"""The table of speed: `classify` beside its previous release, and BERT-base on other engines."""

import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.measuring import PROGRAM, Command, command_megabytes, command_seconds, print_table
from benchmarks.texts import read_texts
from modstream.json_codec import from_json

RUNS = 3
PEER_TEXTS = 128
DEFAULTS, EVERY_LAYER = "modstream", "modstream, every layer"

_WITHOUT_EARLY_EXIT = """
from functools import partial
from modstream_worker.cli import main
from modstream_worker.commands import classify
classify.Engine = partial(classify.Engine, early_exit=False)
exit(main())
"""


def classify_rates(programs: Sequence[Command], file: Path) -> list[float]:
    """Texts a second, start-up included. The programs take turns, so drift hits all alike."""
    runs = [[command_seconds([*each, "classify", file]) for each in programs] for _ in range(RUNS)]
    count = len(read_texts(file))
    return [count / median(seconds) for seconds in zip(*runs, strict=True)]


def report(files: Mapping[str, Path], release: Path | None, plot: Path | None) -> None:
    programs: dict[str, Command] = {
        DEFAULTS: [PROGRAM],
        EVERY_LAYER: [sys.executable, "-c", _WITHOUT_EARLY_EXIT],
    } | ({"modstream, previous release": [release]} if release else {})
    print_table(
        ["Texts", "Mean characters", "Flags kept by early exit", "Blocks kept", "Peak memory"],
        [[name, *_early_exit(programs, file)] for name, file in files.items()],
    )
    by_file = [classify_rates(list(programs.values()), file) for file in files.values()]
    ours = dict(zip(programs, zip(*by_file, strict=True), strict=True))
    peers = _peer_rates([read_texts(file) for file in files.values()])
    fastest = np.max(list(peers.values()), axis=0)

    def cells(rates: Sequence[float]) -> list[str]:
        pairs = zip(rates, fastest, strict=True)
        return [cell for rate, best in pairs for cell in (f"{rate:,.0f}", f"{rate / best:.1f}x")]

    print_table(
        ["Engine", *(cell for name in files for cell in (f"{name}/s", "To the fastest peer"))],
        ([name, *cells(rates)] for name, rates in (ours | peers).items()),
    )
    if plot:
        from benchmarks.plot import plot_rates

        first = {name: rates[0] for name, rates in (ours | peers).items()}
        plot_rates(first, next(iter(files)), plot)


def _peer_rates(files: Sequence[Sequence[str]]) -> dict[str, Sequence[float]]:
    from benchmarks.peers import Peers  # only this section needs torch and OpenVINO

    peers = Peers(files[0])
    return {f"BERT-base, {name}": peers.rates(name, files, PEER_TEXTS) for name in peers.engines}


def _early_exit(programs: Mapping[str, Command], file: Path) -> list[str]:
    """Runs every program once, which also warms it up."""
    actions, megabytes = {}, {}
    with TemporaryDirectory() as scratch:
        output = Path(scratch, "verdicts.jsonl")
        for name, program in programs.items():
            megabytes[name] = command_megabytes([*program, "classify", file], output)
            lines = output.read_bytes().splitlines()
            actions[name] = np.array([from_json(line)["action"] for line in lines])

    def kept(*wanted: str) -> str:
        full, early = (np.isin(actions[name], wanted) for name in (EVERY_LAYER, DEFAULTS))
        return f"{(full & early).sum():,} of {full.sum():,} ({early[full].mean():.1%})"

    length = np.mean([len(text) for text in read_texts(file)])
    return [
        f"{length:.0f}",
        kept("review", "block"),
        kept("block"),
        f"{megabytes[DEFAULTS]:.0f} MB",
    ]
