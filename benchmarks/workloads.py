"""The bundled model through the command line and the Python API, on small and large inputs."""

from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import median

from benchmarks.measuring import command_usage, print_table, timed
from benchmarks.texts import cold, write_texts
from modstream import Moderator
from modstream.cache import MemoryCache
from modstream.scoring import MAX_TEXT_CHARACTERS

API_TEXTS = 4_096
SINGLE_CALLS = 500


def classify(texts: Sequence[str], scratch: Path, peer_rate: float) -> None:
    one = write_texts(scratch / "one.jsonl", texts[:1])
    cold_start = sorted(command_usage("modstream", "classify", one) for _ in range(5))[2]
    whole = command_usage("modstream", "classify", write_texts(scratch / "all.jsonl", texts))
    rate = len(texts) / whole.seconds
    print_table(
        ["Texts", "Seconds", "Texts/s", f"To OpenVINO int8 ({peer_rate:.1f}/s)", "Memory, MB"],
        [
            ["1", f"{cold_start.seconds:.2f}", "", "", f"{cold_start.megabytes:.0f}"],
            [
                f"{len(texts):,}",
                f"{whole.seconds:.1f}",
                f"{rate:,.0f}",
                f"{rate / peer_rate:.0f}x",
                f"{whole.megabytes:.0f}",
            ],
        ],
    )


def memory(texts: Sequence[str], scratch: Path) -> None:
    """Ten times the input. Each copy is numbered, so that none is a repeat."""
    copies = (f"{copy}{text}" for copy in range(10) for text in texts)
    usage = command_usage("modstream", "classify", write_texts(scratch / "ten.jsonl", copies))
    print_table(["Texts", "Memory, MB"], [[f"{10 * len(texts):,}", f"{usage.megabytes:.0f}"]])


def python_api(comments: Sequence[str]) -> None:
    texts, singles = list(comments[:API_TEXTS]), list(comments[:SINGLE_CALLS])
    joined = "".join(comments)[:MAX_TEXT_CHARACTERS]
    fresh, remembering = Moderator(cache=MemoryCache(0)), Moderator()
    fresh.moderate_many(singles)
    remembering.moderate_many(texts)

    def row(name: str, call: Callable[..., object], texts: list[str], size: int) -> list[str]:
        batches = [texts[at : at + size] for at in range(0, len(texts), size)]
        seconds = [timed(call, batch)[1] for batch in batches]
        return [
            name,
            f"{median(seconds) * 1e3:,.1f}",
            f"{len(texts) / sum(seconds):,.1f}",
            f"{sum(map(len, texts)) / sum(seconds):,.0f}",
        ]

    def long_texts(size: int) -> list[str]:
        pieces = [joined[at : at + size] for at in range(0, len(joined), size)]
        return row(f"One text of {size:,} characters", fresh.moderate_many, pieces, 1)

    print_table(
        ["Call", "Median ms", "Texts/s", "Characters/s"],
        [
            row("One comment", lambda batch: fresh.moderate(*batch), singles, 1),
            row("16 comments", fresh.moderate_many, texts, 16),
            row(f"{API_TEXTS:,} comments", fresh.moderate_many, texts, API_TEXTS),
            row("The same again, cached", remembering.moderate_many, texts, API_TEXTS),
            row("16, explained", lambda b: fresh.moderate_many(b, explain=True), singles, 16),
            long_texts(5_000),
            long_texts(MAX_TEXT_CHARACTERS),
        ],
    )


def evaluate(data: Path, part: str) -> None:
    """`evaluate` beside `classify`, which does only the scoring."""
    path, count = data / "cold" / f"{part}.csv", len(cold(data, part)[0])
    commands = ("modstream", "classify"), ("modstream-train", "evaluate")
    print_table(
        ["Command", f"Seconds for {count:,} texts", "Memory, MB"],
        (
            [f"`{' '.join(command)}`", f"{usage.seconds:.1f}", f"{usage.megabytes:.0f}"]
            for command in commands
            for usage in [command_usage(*command, path)]
        ),
    )
