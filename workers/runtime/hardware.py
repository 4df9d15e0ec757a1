"""This machine's GPU and cores, and keeping a run with all its processes to a number of them."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil


def may_have_gpu() -> bool:
    """Only PyTorch knows for sure, and it takes seconds to import."""
    return shutil.which("nvidia-smi") is not None and os.environ.get("CUDA_VISIBLE_DEVICES") not in ("", "-1")


def core_count(most: int | None = None) -> int:
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with suppress(OSError, ValueError):  # a container's quota; "max" where there is none
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        allowed = min(allowed, -(-quota // period))
    return min(allowed, most or allowed)


@contextmanager
def confined(most: int | None) -> Iterator[None]:
    """Thread counts alone would not do: decoders and Ray have threads of their own.

    This binds the calling thread, and new threads and processes inherit from it. macOS has no such call.
    """
    if core_count(most) == core_count() or not hasattr(os, "sched_setaffinity"):
        yield
        return
    allowed = os.sched_getaffinity(0)
    # The idlest cores, so that two confined runs do not share the first ones.
    load = dict(enumerate(psutil.cpu_percent(0.05, percpu=True)))
    os.sched_setaffinity(0, sorted(allowed, key=lambda core: load.get(core, 0))[:most])
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)
