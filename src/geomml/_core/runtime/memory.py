"""How much memory this process can still take."""

import psutil

from geomml._core.runtime.control_groups import free_bytes

SOLVE_MATRICES = 20  # d by d arrays alive at the peak of a solve


def available_bytes() -> int:
    return min([int(psutil.virtual_memory().available), *free_bytes()])


def check_fits(needed: int, task: str, advice: str) -> None:
    """Refuse a task before the system would kill it."""
    if needed > 1 << 26 and needed > 0.8 * (available := available_bytes()):
        raise ValueError(
            f"{task} needs {needed / 1e9:,.1f} GB more memory, and {available / 1e9:,.1f} GB is free. {advice}"
        )
