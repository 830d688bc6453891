"""One module per command of `modstream-train`."""

import os


def is_main_process() -> bool:
    """With several GPUs, only one process reports and saves."""
    return os.environ.get("RANK", "0") == "0"
