"""Write a PyTorch module as an ONNX file."""

import logging
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path

import torch
from torch import Tensor, nn

_OPSET = 20


def export(
    module: nn.Module,
    inputs: Mapping[str, Tensor],
    outputs: Sequence[str],
    path: Path,
    free: Sequence[int] = (),
) -> None:
    """Write the module to `path`.

    The axes in `free` may take any length, in every input where they are not the last of several.
    """
    shapes = [
        {axis: f"{name}{axis}" for axis in free if axis < max(1, value.ndim - 1)}
        for name, value in inputs.items()
    ]
    for logger in ("torch.onnx", "onnxscript", "onnx_ir"):
        logging.getLogger(logger).setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        torch.onnx.export(
            module.eval(),
            tuple(inputs.values()),
            path,
            input_names=list(inputs),
            output_names=list(outputs),
            dynamic_shapes=tuple(shapes) if free else None,
            opset_version=_OPSET,
            external_data=False,
            verbose=False,
        )
