"""How much of this machine the engine may use. A container's limits count, not its host's size."""

import math
import os
import sys
from pathlib import Path

CGROUP = Path("/sys/fs/cgroup")


def total_memory() -> int:
    import psutil

    return min([psutil.virtual_memory().total, *_limit("memory.max")])


def usable_cores() -> int:
    """Physical cores that this process may run on: threads beyond them only wait for each other."""
    import psutil

    counts = [psutil.cpu_count(logical=False) or os.cpu_count() or 1]
    if sys.platform == "linux":
        counts.append(len(os.sched_getaffinity(0)))
    match _limit("cpu.max"):
        case [quota, period]:
            counts.append(math.ceil(quota / period))
    return min(counts)


def _limit(name: str) -> list[int]:
    try:
        return [int(word) for word in (CGROUP / name).read_text().split()]
    except (OSError, ValueError):  # no cgroup, or "max"
        return []
