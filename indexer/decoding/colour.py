"""Converts whatever a file stores to the 8-bit sRGB that a viewer shows."""

from functools import lru_cache
from io import BytesIO

import numpy as np
from PIL import Image, ImageCms

_DEEP_GREY = ("I", "I;16", "I;16B", "I;16L", "I;16N", "F")
_BITS_PER_SAMPLE, _PHOTOMETRIC, _WHITE_IS_ZERO = 258, 262, 0  # from the TIFF standard


def flatten(image: Image.Image) -> Image.Image:
    """Return the image as opaque 8-bit L, RGB, CMYK or LAB, the modes that can be resized and profiled."""
    if image.mode in _DEEP_GREY:
        return _eight_bit(image)
    if image.has_transparency_data:
        # Dropping the alpha channel would show whatever lies under the transparent pixels.
        layer = image if image.mode in ("LA", "RGBA") else image.convert("RGBA")
        background = Image.new("L" if image.mode in ("1", "L", "LA") else "RGB", image.size, "white")
        background.paste(layer, mask=layer)
        return background
    if image.mode in ("L", "RGB", "CMYK", "LAB"):
        return image
    return image.convert("L" if image.mode == "1" else "RGB")


def to_srgb(image: Image.Image, profile: object) -> Image.Image:
    """Return a flattened image as sRGB, converted through its ICC profile if it has a usable one."""
    transform = _icc_transform(profile, image.mode) if isinstance(profile, bytes) else None
    if transform is not None:
        return transform.apply(image)
    return image if image.mode == "RGB" else image.convert("RGB")


def _eight_bit(image: Image.Image) -> Image.Image:
    """Scale deep greyscale, which Pillow's own conversion clips to white."""
    values = np.asarray(image)
    tags = getattr(image, "tag_v2", {})
    if image.mode.startswith("I;16"):
        depth = tags.get(_BITS_PER_SAMPLE, (16,))[0]
        # Scanners and microscopes put 10 or 12 bits in 16, which would come out almost black.
        used = int(values.max()).bit_length()
        grey = (values >> (max(used, 8) - 8 if used <= 12 < depth else depth - 8)).astype(np.uint8)
    else:
        # Wide integers and floats have no agreed white.
        values = np.nan_to_num(values.astype(np.float32), posinf=0, neginf=0)
        low, high = min(values.min(), 0), max(values.max(), 1)
        grey = np.rint((values - low) * (255 / (high - low))).astype(np.uint8)
    if tags.get(_PHOTOMETRIC) == _WHITE_IS_ZERO:
        grey = 255 - grey
    if "transparency" in image.info:
        grey[values == image.info["transparency"]] = 255
    return Image.fromarray(grey)


@lru_cache(maxsize=32)
def _icc_transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """Return the transform to sRGB, or None if the profile is sRGB, invalid or made for another mode."""
    try:
        source = ImageCms.ImageCmsProfile(BytesIO(profile))
        if mode == "RGB" and ImageCms.getProfileDescription(source).startswith("sRGB IEC61966"):
            return None
        # Without its one-pixel cache, a transform can be shared between threads.
        flags = ImageCms.Flags.NOCACHE
        return ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), mode, "RGB", flags=flags)
    except (OSError, ImageCms.PyCMSError):
        return None
