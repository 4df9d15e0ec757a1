"""Layers that stand for ONNX Runtime's int8 and fused operators. They can be exported, and not run."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from deixis.models.exports.onnx_export import OPSET

# Without VNNI, x86 adds pairs of 8-bit products in 16 bits, which full-range weights overflow.
WEIGHT_LIMIT = 63
# With fewer, rounding takes as long as the products save. With more, one head's scores outgrow the cache.
_TOKENS_FOR_INT8_ATTENTION = range(400, 1000)


class Int8Linear(nn.Module):
    """A linear layer whose input is rounded with one step for all tokens, which is found at each run."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.step = nn.Buffer(layer.weight.abs().amax(1).clamp_min(1e-8) / WEIGHT_LIMIT)
        self.weight = nn.Buffer((layer.weight.T / self.step).round().to(torch.int8).contiguous())
        self.bias = nn.Buffer(layer.bias.detach())

    def forward(self, x: Tensor) -> Tensor:
        # Rounding is a separate operator, so that the queries, the keys and the values can share it.
        codes, step, zero = torch.onnx.ops.symbolic_multi_out(
            "DynamicQuantizeLinear",
            [x],
            dtypes=[torch.uint8, torch.float32, torch.uint8],
            shapes=[x.shape, [], []],
            version=OPSET,
        )
        inputs = [codes, self.weight, step, self.step, zero, None, self.bias]
        return _operator("com.microsoft::MatMulIntegerToFloat", inputs, (*x.shape[:-1], len(self.bias)))


class Int8LinearAfterGelu(Int8Linear):
    """A linear layer whose input is rounded with a step for each token, and is never below `-depth`."""

    _ZERO = 32  # the code of zero, which is the number of codes that are left for negative inputs

    def __init__(self, layer: nn.Linear, depth: float) -> None:
        super().__init__(layer)
        self.least_step = depth / self._ZERO

    def forward(self, x: Tensor) -> Tensor:
        rows = x.flatten(0, -2)
        steps = (rows.amax(-1) / (255 - self._ZERO)).clamp_min(self.least_step)
        zeros = torch.full(steps.shape, self._ZERO, dtype=torch.uint8)
        codes = _operator("QuantizeLinear", [rows, steps, zeros], rows.shape, torch.uint8, axis=0)
        products = _integer_product(codes, self._ZERO, self.weight, self.step)
        return (products * steps[:, None]).unflatten(0, x.shape[:-1]) + self.bias


class Int8Patches(nn.Module):
    """The patch convolution and the normalisation before it, as one product with the pixels' bytes."""

    _ZERO = 128

    def __init__(self, layer: nn.Conv2d, mean: Tensor, spread: Tensor) -> None:
        super().__init__()
        weight = layer.weight.double() / spread  # (outputs, 3, side, side)
        offsets = (weight * (self._ZERO - mean)).sum((1, 2, 3)).float()
        self.bias = nn.Buffer(offsets if layer.bias is None else offsets + layer.bias)
        step = weight.abs().amax((1, 2, 3)).clamp_min(1e-12) / (WEIGHT_LIMIT - 1)
        # Rounding the running sum passes each weight's error to the next. Neighbouring pixels are alike,
        # so the errors cancel, and leave a fifth of what plain rounding would.
        sums = (weight.flatten(1) / step[:, None]).cumsum(1).round()
        codes = nn.functional.pad(sums, (1, 0)).diff().view_as(weight)
        self.weight = nn.Buffer(codes.permute(2, 3, 1, 0).flatten(0, 2).to(torch.int8).contiguous())
        self.step, self.side = nn.Buffer(step.float()), layer.kernel_size[0]

    def forward(self, pixels: Tensor) -> Tensor:
        """Return the (B, outputs, rows, columns) embeddings of (B, 3, height, width) values from 0 to 255."""
        rows, columns = (length // self.side for length in pixels.shape[2:])
        image = pixels.to(torch.uint8).permute(0, 2, 3, 1)[:, : rows * self.side, : columns * self.side]
        patches = image.reshape(-1, rows, self.side, columns, self.side * 3).transpose(2, 3).flatten(3)
        return _integer_product(patches, self._ZERO, self.weight, self.step, self.bias).permute(0, 3, 1, 2)


class FusedSilu(nn.Module):
    """x * sigmoid(x), in one pass."""

    def forward(self, x: Tensor) -> Tensor:
        return _operator("com.microsoft::QuickGelu", [x], x.shape, alpha=1.0)


def fused_attention(
    module: nn.Module, query: Tensor, key: Tensor, value: Tensor, mask: None = None, **options: Any
) -> tuple[Tensor, None]:
    """Return attention for transformers' `AttentionInterface`, given a batch of one and no mask.

    The queries must already hold the softmax's scale.
    """
    _, heads, tokens, _ = query.shape
    parts = [part.transpose(1, 2) for part in (query, key, value)]
    if tokens in _TOKENS_FOR_INT8_ATTENTION:
        parts = [part.squeeze(0) for part in parts]
        return _operator("deixis::Int8Attention", parts, parts[0].shape)[None], None
    parts = [part.flatten(2) for part in parts]
    return _operator(
        "com.microsoft::MultiHeadAttention", parts, parts[0].shape, num_heads=heads, scale=1.0
    ), None


def _integer_product(codes: Tensor, zero: int, weight: Tensor, step: Tensor, *bias: Tensor) -> Tensor:
    """Return `(codes - zero) @ weight * step + bias`."""
    inputs = [codes, weight, torch.ones(()), step, torch.tensor(zero, dtype=torch.uint8), None, *bias]
    return _operator("com.microsoft::MatMulIntegerToFloat", inputs, (*codes.shape[:-1], len(step)))


def _operator(
    name: str,
    inputs: Sequence[Any],
    shape: Sequence[Any],
    dtype: torch.dtype = torch.float32,
    **attributes: Any,
) -> Tensor:
    version = 1 if "::" in name else OPSET
    return torch.onnx.ops.symbolic(name, inputs, attributes, dtype=dtype, shape=shape, version=version)
