"""Write a PyTorch module as an ONNX file."""

import logging
import warnings
from collections.abc import Mapping, Sequence
from importlib.resources import files
from pathlib import Path

import onnx.parser
import torch
from onnxscript import ir
from torch import Tensor, nn

OPSET = 20


def export(
    module: nn.Module,
    inputs: Mapping[str, Tensor],
    outputs: Sequence[str],
    path: Path,
    free: Sequence[int] = (),
) -> None:
    """Write the module to `path`, and its weights to a file beside it, from which they load twice as fast.

    The axes in `free` may take any length, in every input where they are not the last of several.
    """
    shapes = [
        {axis: f"{name}{axis}" for axis in free if axis < max(1, value.ndim - 1)}
        for name, value in inputs.items()
    ]
    for logger in ("torch.onnx", "onnxscript", "onnx_ir"):
        logging.getLogger(logger).setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        program = torch.onnx.export(
            module.eval(),
            tuple(inputs.values()),
            input_names=list(inputs),
            output_names=list(outputs),
            dynamic_shapes=tuple(shapes) if free else None,
            opset_version=OPSET,
            verbose=False,
        )
    assert program is not None
    if "deixis" in program.model.opset_imports:
        source = files("deixis.models.exports").joinpath("int8_attention.onnxtxt").read_text(encoding="utf-8")
        function = ir.serde.deserialize_function(onnx.parser.parse_function(source))
        program.model.functions[function.identifier()] = function
    program.save(path, external_data=True)
