"""The int8 layers, exported and run, against the float layers that they replace."""

import numpy as np
import pytest
import skimage.data
import torch
from torch import nn
from torch.nn import functional as F

from deixis.models.exports.int8_layers import Int8LinearAfterGelu, Int8Patches, fused_attention
from deixis.models.exports.onnx_export import export
from deixis.models.exports.runtime import Network

MEAN, SPREAD = torch.tensor([[120.0, 110, 100], [70, 65, 60]])[..., None, None]
TOKENS = 401


class Layers(nn.Module):
    """All of them side by side, since each export takes a second."""

    def __init__(self, convolution, linear):
        super().__init__()
        self.patches = Int8Patches(convolution, MEAN, SPREAD)
        self.after_gelu = Int8LinearAfterGelu(linear, 0.171)

    def forward(self, pixels, hidden, heads):
        attended = fused_attention(self, *heads)[0]
        return self.patches(pixels), self.after_gelu(hidden), attended.transpose(1, 2)


@pytest.fixture(scope="module")
def compare(tmp_path_factory):
    """A function that runs the layers, with any inputs replaced, and returns their outputs by name.

    Each is a pair of the int8 layer's output and the float layer's.
    """
    torch.manual_seed(0)
    convolution, linear = (
        layer.requires_grad_(False) for layer in (nn.Conv2d(3, 16, 14, 14), nn.Linear(64, 16))
    )
    sample = {
        "pixels": torch.tensor(skimage.data.coffee()[:200, :300]).permute(2, 0, 1)[None].contiguous(),
        "hidden": F.gelu(torch.randn(1, 9, 64)),
        "heads": torch.randn(3, 1, 2, TOKENS, 16) * 0.7,
    }
    path, names = tmp_path_factory.mktemp("layers") / "layers.onnx", ["patches", "after_gelu", "attention"]
    export(Layers(convolution, linear), sample, names, path)
    network = Network(path)

    def run(**changes):
        pixels, hidden, heads = inputs = [changes.get(name, torch.clone)(x) for name, x in sample.items()]
        floats = (
            convolution((pixels - MEAN) / SPREAD),
            linear(hidden),
            F.scaled_dot_product_attention(*heads, scale=1),
        )
        found = network(*(x.numpy() for x in inputs))
        return {name: (a, b.numpy()) for name, a, b in zip(names, found, floats, strict=True)}

    return run


def error(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


def test_patches_are_nearer_than_plainly_rounded_weights_would_be(compare):
    assert error(*compare()["patches"]) < 0.003


def test_a_huge_token_does_not_blur_the_others(compare):
    def with_outlier(hidden):
        return hidden.index_fill(1, torch.tensor([0]), 1000)

    found, expected = compare(hidden=with_outlier)["after_gelu"]
    assert error(found[0, 0], expected[0, 0]) < 0.03
    assert error(found[0, 1:], expected[0, 1:]) < 0.03


@pytest.mark.parametrize("sharpness", [0.1, 1, 4])
def test_attention_is_near_the_float_one_whether_sharp_or_diffuse(compare, sharpness):
    factors = torch.tensor([sharpness, 1, 1]).view(3, 1, 1, 1, 1)
    assert error(*compare(heads=lambda heads: heads * factors)["attention"]) < 0.07


def test_attention_keeps_the_weight_that_rounds_to_zero(compare):
    def with_sink(heads):
        queries, keys, values = heads = torch.zeros_like(heads)
        queries[..., 0], keys[:, :, 0, 0], values[:, :, 1:] = 1, 7, 1  # each other token gets 1/1,500
        return heads

    found, expected = compare(heads=with_sink)["attention"]
    assert expected.min() > 0.25
    assert found == pytest.approx(expected, abs=0.01)


def test_inputs_with_no_range_give_the_float_outputs(compare):
    blank = compare(pixels=torch.zeros_like, hidden=torch.zeros_like, heads=torch.zeros_like)
    for found, expected in blank.values():
        assert found == pytest.approx(expected, abs=0.01)
