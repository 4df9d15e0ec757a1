"""Rewrite a transformer tower, ahead of export, in ONNX Runtime's int8 and fused operators.

Plain dynamic quantisation ruins these towers, for two reasons that each get their own remedy: a few
channels after each layer norm are huge (`_smooth`), and so are a few tokens after each GELU (`_Int8Linear`).
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AttentionInterface

# Without VNNI, x86 adds pairs of 8-bit products in 16 bits, which full-range weights overflow.
_WEIGHT_LIMIT = 63
_SMOOTHING = 0.4


def quantise(tower: nn.Module, *sample: Tensor) -> None:
    """Change `tower` in place, measuring its activations on `sample`. Afterwards it can only be exported."""
    blocks: list[Any] = [module for module in tower.modules() if hasattr(module, "self_attn")]
    peaks: dict[nn.Module, Tensor] = {}
    hooks = [
        norm.register_forward_hook(lambda norm, _, x: peaks.update({norm: x.abs().flatten(0, -2).amax(0)}))
        for block in blocks
        for norm in (block.layer_norm1, block.layer_norm2)
    ]
    with torch.no_grad():
        tower(*sample)
        for hook in hooks:
            hook.remove()
        for block in blocks:
            attention, mlp = block.self_attn, block.mlp
            projections = [attention.q_proj, attention.k_proj, attention.v_proj]
            _smooth(block.layer_norm1, projections, peaks[block.layer_norm1])
            _smooth(block.layer_norm2, [mlp.fc1], peaks[block.layer_norm2])
            for name, layer in list(block.named_modules()):
                if isinstance(layer, nn.Linear):
                    block.set_submodule(name, _Int8Linear(layer, by_token=layer is mlp.fc2))
            attention.config._attn_implementation = "onnxruntime"
    for name, layer in list(tower.named_modules()):
        if isinstance(layer, nn.Conv2d):
            tower.set_submodule(name, _Patches(layer))


def _smooth(norm: nn.LayerNorm, readers: Sequence[nn.Linear], peaks: Tensor) -> None:
    """Move part of each channel's range from the activations into the weights (Xiao et al. 2023)."""
    weight_peaks = torch.cat([layer.weight for layer in readers]).abs().amax(0)
    shift = peaks.clamp_min(1e-2) ** _SMOOTHING / weight_peaks.clamp_min(1e-3) ** (1 - _SMOOTHING)
    norm.weight.div_(shift)
    norm.bias.div_(shift)
    for layer in readers:
        layer.weight.mul_(shift)


class _Int8Linear(nn.Module):
    def __init__(self, layer: nn.Linear, by_token: bool) -> None:
        super().__init__()
        self.step = nn.Buffer(layer.weight.abs().amax(1).clamp_min(1e-8) / _WEIGHT_LIMIT)
        self.weight = nn.Buffer((layer.weight.T / self.step).round().to(torch.int8).contiguous())
        self.bias = nn.Buffer(layer.bias.detach())
        self.by_token = by_token

    def forward(self, x: Tensor) -> Tensor:
        shape = (*x.shape[:-1], len(self.bias))
        if not self.by_token:
            return _operator("DynamicQuantizeMatMul", [x, self.weight, self.step, None, self.bias], shape)
        peak = x.amax(-1, keepdim=True).clamp_min(0.5)  # a GELU never falls far below zero
        return (
            _operator("DynamicQuantizeMatMul", [x / peak, self.weight, self.step], shape) * peak + self.bias
        )


class _Patches(nn.Module):
    """The patch convolution, computed as a matrix product, which runs several times as fast."""

    def __init__(self, layer: nn.Conv2d) -> None:
        super().__init__()
        self.weight, self.bias, self.side = layer.weight, layer.bias, layer.kernel_size[0]

    def forward(self, x: Tensor) -> Tensor:
        batch, channels, height, width = x.shape
        rows, columns = height // self.side, width // self.side
        patches = x.reshape(batch, channels, rows, self.side, columns, self.side).permute(0, 2, 4, 1, 3, 5)
        return nn.functional.linear(patches.flatten(3), self.weight.flatten(1), self.bias).permute(0, 3, 1, 2)


def _operator(name: str, inputs: Sequence[Any], shape: Sequence[Any], **attributes: Any) -> Tensor:
    return torch.onnx.ops.symbolic(
        f"com.microsoft::{name}", inputs, attributes, dtype=torch.float32, shape=shape, version=1
    )


def _fused_attention(
    module: nn.Module, query: Tensor, key: Tensor, value: Tensor, bias: Tensor | None = None, **options: Any
) -> tuple[Tensor, None]:
    batch, heads, tokens, width = query.shape
    packed = [part.transpose(1, 2).reshape(batch, tokens, heads * width) for part in (query, key, value)]
    bias = options.get("attention_mask", bias)
    inputs = packed if bias is None else [*packed, None, None, bias]
    return _operator("MultiHeadAttention", inputs, packed[0].shape, num_heads=heads), None


AttentionInterface.register("onnxruntime", _fused_attention)
