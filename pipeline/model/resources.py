"""The cores and memory that this process may use, and how a fit spends its memory budget."""

from dataclasses import dataclass
from pathlib import Path

import joblib
import psutil

from solvers import Solver

GIGABYTE = 1 << 30
CONTAINER_LIMITS = (Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"))
SCRATCH_BYTES = 48 << 20  # Blocks of kernel rows and decision values in flight.


def available_cores() -> int:
    """Respects CPU affinity and a container's quota."""
    return int(joblib.cpu_count())


def default_memory_gb() -> float:
    """Half of the memory that is available, within a container's limit."""
    available = psutil.virtual_memory().available
    for path in CONTAINER_LIMITS:
        try:
            available = min(available, int(path.read_text()))
        except (OSError, ValueError):  # No such controller, or no limit.
            continue
    return max(round(float(available) / 2 / GIGABYTE, 2), 0.01)


@dataclass(frozen=True)
class MemoryPlan:
    """How one fit is computed. It follows from the budget alone, so results do not depend on the thread count."""

    keep_bases: bool
    cache_bytes: int
    total_bytes: int


def plan_memory(
    memory_gb: float, solver: Solver, *, rows: int, pair_rows: int, other_bytes: int, base_bytes: int
) -> MemoryPlan:
    """Keep the base matrices if they fit beside the Gram matrix. Otherwise cache as many of its rows as fit."""
    gram_bytes = 8 * rows**2
    fixed = other_bytes + solver.working_bytes(pair_rows) + SCRATCH_BYTES
    spare = int(memory_gb * GIGABYTE) - fixed
    if 0 < base_bytes <= spare - gram_bytes:
        return MemoryPlan(True, gram_bytes, fixed + gram_bytes + base_bytes)
    cache_bytes = max(0, min(gram_bytes, spare))
    return MemoryPlan(False, cache_bytes, fixed + cache_bytes)
