"""Which of a launcher's processes this one is."""

import os


def is_main_process() -> bool:
    """With several GPUs, only one process reports and saves."""
    return os.environ.get("RANK", "0") == "0"
