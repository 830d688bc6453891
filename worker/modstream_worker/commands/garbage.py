"""Python's garbage collector, set for a process that moderates many records."""

import gc


def collect_garbage_rarely() -> None:
    """Records live briefly and form no cycles, yet by default every batch is scanned for them."""
    gc.freeze()
    gc.set_threshold(50_000)
