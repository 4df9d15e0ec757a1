"""Finds out whether PyTorch can use the GPU, and tells a shortage of its memory from other errors."""

import re
import warnings

import torch

from deixis.errors import GpuError

# Only PyTorch's own allocator raises OutOfMemoryError. CUDA, cuBLAS and cuDNN allocate beside it.
_SHORTAGE = re.compile("out of memory|ALLOC(ATION)?_FAILED")


def require_gpu() -> str:
    """Run a kernel on the first visible GPU and return its name, or raise GpuError with the cause.

    `torch.cuda.is_available` only counts devices, so it is true of a card that is too old, or full.
    """
    name = ""
    try:
        with warnings.catch_warnings(action="ignore"):  # an old card would get two paragraphs of them
            card = torch.cuda.get_device_properties(0)
            name = f"{card.name} (compute capability {card.major}.{card.minor})"
            ones = torch.ones(8, 8, dtype=torch.float16, device="cuda")
            (ones @ ones).cpu()  # CUDA reports a kernel's error only when its result is waited for
    except Exception as error:  # AssertionError from a build without CUDA, and others from one with it
        raise GpuError(f"{name}: {cause(error)}" if name else cause(error)) from error
    return name


def is_out_of_memory(error: RuntimeError) -> bool:
    return isinstance(error, torch.OutOfMemoryError) or bool(_SHORTAGE.search(str(error)))


def cause(error: Exception) -> str:
    """Return the first sentence of an error of PyTorch's. The rest is advice on debugging."""
    return re.split(r"\n|\. ", str(error).strip())[0] or type(error).__name__
