"""Converts colour that a HEIF or AVIF file states by `nclx` code points (ITU-T H.273), as HDR photos do."""

from collections.abc import Mapping
from contextlib import suppress
from io import BytesIO
from typing import Any

import numpy as np
import pi_heif
from numpy.typing import NDArray
from PIL import Image

Light = NDArray[np.floating]  # linear RGB, in which 1 is the white of paper

_SRGB = ((0.640, 0.330), (0.300, 0.600), (0.150, 0.060))
_P3 = ((0.680, 0.320), (0.265, 0.690), (0.150, 0.060))
_BT2020 = ((0.708, 0.292), (0.170, 0.797), (0.131, 0.046))
_D65 = (0.3127, 0.3290)
_WIDE_PRIMARIES = {9: _BT2020, 11: _P3, 12: _P3}  # the others in use are sRGB's, or very near them
_LINEAR, _PQ, _HLG = 8, 16, 18  # transfer characteristics; viewers show the other usual ones as sRGB's

_PAPER_WHITE, _HLG_PEAK = 203, 1_000  # cd/m², from ITU-R BT.2408
_KNEE = 0.6  # highlights are compressed into the range above this light


def read_nclx(data: bytes) -> Mapping[str, Any] | None:
    """Return the main image's code points, if it has any. Pillow's AVIF reader does not give them."""
    with suppress(Exception):  # metadata may not fail a photo
        return pi_heif.open_heif(BytesIO(data)).info.get("nclx_profile")
    return None


def nclx_to_srgb(image: Image.Image, nclx: Mapping[str, Any]) -> Image.Image:
    """Return an RGB image in sRGB, with HDR highlights compressed to fit."""
    primaries, transfer = _WIDE_PRIMARIES.get(nclx["color_primaries"]), nclx["transfer_characteristics"]
    if primaries is None and transfer not in (_LINEAR, _PQ, _HLG):
        return image
    to_xyz = _to_xyz(primaries or _SRGB)
    light = _light(np.linspace(0, 1, 256), transfer).astype(np.float32)[np.asarray(image)]
    if transfer == _HLG:  # it holds the scene's light, to which the display adds a gamma of 1.2
        light *= (light @ to_xyz[1])[..., None] ** 0.2 * (_HLG_PEAK / _PAPER_WHITE)
    light = np.maximum(light @ np.linalg.solve(_to_xyz(_SRGB), to_xyz).T, 0)
    light = np.minimum(_compress_highlights(light) if transfer in (_PQ, _HLG) else light, 1)
    signal = np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)
    return Image.fromarray(np.rint(255 * signal).astype(np.uint8))


def _light(signal: Light, transfer: int) -> Light:
    """Return the linear light for signals from 0 to 1. PQ and HLG are as ITU-R BT.2100 defines them."""
    if transfer == _PQ:
        root = signal ** (1 / 78.84375)
        ratio = np.maximum(root - 0.8359375, 0) / (18.8515625 - 18.6875 * root)
        return ratio ** (1 / 0.1593017578125) * (10_000 / _PAPER_WHITE)
    if transfer == _HLG:
        bright = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        return np.where(signal <= 0.5, signal**2 / 3, bright)
    if transfer == _LINEAR:
        return signal
    return np.where(signal <= 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)


def _to_xyz(primaries: tuple[tuple[float, float], ...]) -> NDArray[np.float32]:
    """Return the matrix from linear RGB to CIE XYZ."""
    *colours, white = (np.array([x, y, 1 - x - y]) / y for x, y in (*primaries, _D65))
    columns = np.stack(colours, 1)
    return (columns * np.linalg.solve(columns, white)).astype(np.float32)


def _compress_highlights(light: Light) -> Light:
    """Apply Reinhard's curve from the knee up, which takes the picture's peak to white and keeps hues.

    A picture with nothing brighter than paper is left as it is. A few glints do not count as the peak.
    """
    brightest = np.maximum(light.max(-1, keepdims=True), _KNEE)
    above = (brightest - _KNEE) / (1 - _KNEE)
    peak = max(1, float(np.quantile(above, 0.995)))
    compressed = _KNEE + (1 - _KNEE) * above * (1 + above / peak**2) / (1 + above)
    return light * (compressed / brightest)
