"""Rewrite a transformer tower, ahead of export, in ONNX Runtime's int8 and fused operators.

Plain dynamic quantisation ruins these towers, for two reasons that each get their own remedy: a few
channels after each layer norm are huge (`_smooth`), and so are a few tokens after each GELU
(`Int8LinearAfterGelu`).
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AttentionInterface
from transformers.activations import QuickGELUActivation

from deixis.models.exports.int8_layers import (
    FusedSilu,
    Int8Linear,
    Int8LinearAfterGelu,
    Int8Patches,
    fused_attention,
)

_SMOOTHING = 0.4
_QUICK_GELU_SLOPE = 1.702  # that activation is silu(slope * x) / slope
_GELU_DEPTH = 0.171  # no GELU falls further below zero

AttentionInterface.register("onnxruntime", fused_attention)


@torch.no_grad()
def quantise(tower: nn.Module, *sample: Tensor) -> None:
    """Change `tower` in place, measuring its activations on `sample`. Afterwards it can only be exported."""
    peaks = _input_peaks(tower, sample)
    modules: list[Any] = list(tower.modules())
    for module in modules:
        if hasattr(module, "self_attn"):
            _quantise_attention(module.self_attn, module.layer_norm1, peaks)
            _quantise_mlp(module.mlp, module.layer_norm2, peaks)
        elif hasattr(module, "probe"):  # SigLIP's pooling head
            _quantise_mlp(module.mlp, module.layernorm, peaks)


@torch.no_grad()
def quantise_patches(tower: Any) -> None:
    """Make an image tower's patch convolution read the pixels' bytes, with no normalisation before it."""
    [(name, layer)] = [(name, layer) for name, layer in tower.named_modules() if isinstance(layer, nn.Conv2d)]
    tower.set_submodule(name, Int8Patches(layer, tower.mean, tower.spread))
    tower.normalised = lambda pixels: pixels.permute(0, 3, 1, 2)


def _input_peaks(tower: nn.Module, sample: Sequence[Tensor]) -> dict[nn.Module, Tensor]:
    """Return, for each linear layer, the largest size that each channel of its input reaches."""
    peaks: dict[nn.Module, Tensor] = {}
    hooks = [
        layer.register_forward_pre_hook(
            lambda layer, x: peaks.update({layer: x[0].abs().flatten(0, -2).amax(0)})
        )
        for layer in tower.modules()
        if isinstance(layer, nn.Linear)
    ]
    tower(*sample)
    for hook in hooks:
        hook.remove()
    return peaks


def _quantise_attention(attention: Any, norm: Any, peaks: dict[nn.Module, Tensor]) -> None:
    _smooth(norm, [attention.q_proj, attention.k_proj, attention.v_proj], peaks[attention.q_proj])
    _scale_outputs(attention.q_proj, attention.head_dim**-0.5)
    for name in ("q_proj", "k_proj", "v_proj", "out_proj"):
        attention.set_submodule(name, Int8Linear(attention.get_submodule(name)))
    attention.config._attn_implementation = "onnxruntime"


def _quantise_mlp(mlp: Any, norm: Any, peaks: dict[nn.Module, Tensor]) -> None:
    _smooth(norm, [mlp.fc1], peaks[mlp.fc1])
    slope = 1
    if isinstance(mlp.activation_fn, QuickGELUActivation):  # a plain SiLU takes a third of the time
        slope, mlp.activation_fn = _QUICK_GELU_SLOPE, FusedSilu()
        _scale_outputs(mlp.fc1, slope)
        mlp.fc2.weight.div_(slope)
    mlp.fc1, mlp.fc2 = Int8Linear(mlp.fc1), Int8LinearAfterGelu(mlp.fc2, _GELU_DEPTH * slope)


def _smooth(norm: nn.LayerNorm, readers: Sequence[nn.Linear], peaks: Tensor) -> None:
    """Move part of each channel's range from the activations into the weights (Xiao et al. 2023)."""
    weight_peaks = torch.cat([layer.weight for layer in readers]).abs().amax(0)
    shift = peaks.clamp_min(1e-2) ** _SMOOTHING / weight_peaks.clamp_min(1e-3) ** (1 - _SMOOTHING)
    norm.weight.div_(shift)
    norm.bias.div_(shift)
    for layer in readers:
        layer.weight.mul_(shift)


def _scale_outputs(layer: nn.Linear, factor: float) -> None:
    layer.weight.mul_(factor)
    layer.bias.mul_(factor)
