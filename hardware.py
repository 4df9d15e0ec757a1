"""The cores and the GPU that this process may use."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


def may_have_gpu() -> bool:
    """Return whether a GPU seems to be present. Only PyTorch knows, but it takes seconds to import."""
    return shutil.which("nvidia-smi") is not None and os.environ.get("CUDA_VISIBLE_DEVICES") not in ("", "-1")


def core_count(most: int | None = None) -> int:
    """Return how many cores the CPU affinity and a container's quota allow, but no more than `most`."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with suppress(OSError, ValueError):  # the quota is "max" where there is none
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        allowed = min(allowed, -(-quota // period))
    return min(allowed, most or allowed)


@contextmanager
def confined(most: int | None) -> Iterator[None]:
    """Bind the calling thread, and the threads and processes that it starts, to `most` cores.

    Thread counts alone are not enough, since decoders and Ray have threads of their own. On macOS, which has
    no CPU affinity, this does nothing.
    """
    if core_count(most) == core_count() or not hasattr(os, "sched_setaffinity"):
        yield
        return
    import psutil  # imported late, since a search does not need it

    allowed = os.sched_getaffinity(0)
    # Choose the idlest cores, so that two confined runs do not share the same ones.
    load = dict(enumerate(psutil.cpu_percent(0.05, percpu=True)))
    os.sched_setaffinity(0, sorted(allowed, key=lambda core: load.get(core, 0))[:most])
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)
