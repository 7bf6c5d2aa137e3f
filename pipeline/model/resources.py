"""The cores and memory that this process may use, and how a fit spends its memory budget."""

import bisect
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import joblib
import psutil

from pipeline.errors import UserError
from solvers import Solver
from solvers.gram import BATCH_ROWS

GIGABYTE = 1 << 30
OWN_CGROUPS, CGROUP_ROOT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
LEAST_CACHED_ROWS = 128  # With fewer, a fit would all but stop.
SCRATCH_BYTES = 64 << 20  # Blocks of kernel rows and decision values in flight.


def available_cores() -> int:
    """Respects CPU affinity and a container's quota."""
    return int(joblib.cpu_count())


def default_memory_gb() -> float:
    """Half of the memory that is available, within the limit of a container or a Slurm job."""
    available = min([psutil.virtual_memory().available, *_cgroup_limits()])
    return max(round(float(available) / 2 / GIGABYTE, 2), 0.01)


def _cgroup_limits() -> Iterator[int]:
    """Of this process's group and all above it, in both versions of cgroups."""
    groups = {"": "/", "memory": "/"}
    with suppress(OSError, ValueError):
        for _, controllers, group in (line.split(":", 2) for line in OWN_CGROUPS.read_text().splitlines()):
            groups |= {name: group for name in controllers.split(",") if name in groups}
    for controller, name in (("", "memory.max"), ("memory", "memory.limit_in_bytes")):
        own = PurePosixPath(groups[controller].lstrip("/"))
        for folder in (own, *own.parents):
            with suppress(OSError, ValueError):  # No such controller, or no limit.
                yield int((CGROUP_ROOT / controller / folder / name).read_text())


@dataclass(frozen=True)
class MemoryPlan:
    """How one fit is computed. It follows from the budget alone, so results do not depend on the thread count."""

    base_bytes: int  # 0 if base matrices are not kept.
    cache_bytes: int
    total_bytes: int


def plan_memory(
    memory_gb: float, solver: Solver, *, rows: int, pair_rows: int, other_bytes: int, base_bytes: int
) -> MemoryPlan:
    """Keep the base matrices if they fit beside the Gram matrix. Otherwise cache as many of its rows as fit."""
    budget = int(memory_gb * GIGABYTE)

    def total(cached_rows: int) -> int:
        scratch = min(SCRATCH_BYTES, budget // 4) + 2 * 8 * rows * min(BATCH_ROWS, cached_rows // 16)
        return 8 * rows * cached_rows + solver.working_bytes(pair_rows, cached_rows) + other_bytes + scratch

    if total(rows) + base_bytes <= budget:
        return MemoryPlan(base_bytes, 8 * rows**2, total(rows) + base_bytes)
    cached_rows = bisect.bisect_right(range(1, rows + 1), budget, key=total)
    if solver.max_rows is not None and cached_rows < pair_rows:
        raise UserError(
            f"solver={solver.name} needs about {(total(pair_rows) + SCRATCH_BYTES) / GIGABYTE:.2g} GB for "
            f"{pair_rows:,} rows, but memory_gb is {memory_gb:g}. Raise it, or use solver=smo."
        )
    cached_rows = min(rows, max(cached_rows, LEAST_CACHED_ROWS))
    return MemoryPlan(0, 8 * rows * cached_rows, total(cached_rows))
