"""The cores and memory that this process may use."""

import functools
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any

import joblib
import psutil
from threadpoolctl import ThreadpoolController

GIGABYTE = 1 << 30
OWN_CGROUPS, CGROUP_ROOT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def available_cores() -> int:
    """Respects CPU affinity and a container's quota."""
    return int(joblib.cpu_count())


def one_thread(interface: str) -> Any:
    """A context for "blas" (in the whole process) or "openmp" (in this thread).

    Their own threads would compete with ours, and their number could change a sum's last bits.
    """
    return _libraries(len(sys.modules)).select(user_api=interface).limit(limits=1)


@functools.lru_cache(maxsize=1)
def _libraries(_imported_modules: int) -> ThreadpoolController:
    """Looked for again after an import, which may have brought another."""
    return ThreadpoolController()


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
