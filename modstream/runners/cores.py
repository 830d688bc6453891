"""How many threads this process can keep busy."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path


def usable_cores(root: Path = Path("/")) -> int:
    """The cores it may run on, or fewer under a container's or a service's CPU limit."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min([cores or 1, *_cgroup_limits(root)])


def _cgroup_limits(root: Path) -> Iterator[int]:
    mount, own = root / "sys/fs/cgroup", Path()
    with suppress(OSError):
        own = Path((root / "proc/self/cgroup").read_text().rpartition("0::/")[2].strip())
    sources = [[mount / group / "cpu.max"] for group in (own, *own.parents)]
    sources.append([mount / "cpu/cpu.cfs_quota_us", mount / "cpu/cpu.cfs_period_us"])  # version 1
    for files in sources:
        with suppress(OSError, ValueError):  # unlimited: no file, "max" or -1
            quota, period = (int(word) for file in files for word in file.read_text().split())
            if quota > 0:
                yield math.ceil(quota / period)
