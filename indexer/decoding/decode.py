"""Decodes a file's bytes to the upright sRGB pixels that a viewer would show, at about the size needed."""

import warnings
from contextlib import suppress
from dataclasses import dataclass
from io import BytesIO
from math import ceil, sqrt

import numpy as np
import pi_heif
from numpy.typing import NDArray
from PIL import Image
from PIL.ExifTags import Base

from deixis.errors import DeixisError
from deixis.indexer.decoding.colour import flatten, to_srgb
from deixis.indexer.decoding.formats import detect_format
from deixis.indexer.decoding.nclx import nclx_to_srgb, read_nclx
from deixis.indexer.decoding.orientation import orientation
from deixis.indexer.decoding.salvage import repairs

# A baseline JPEG is decoded at down to an eighth of its size. Anything else is held whole.
MAX_JPEG_PIXELS = 1_000_000_000
MAX_PIXELS = 256_000_000
_REDUCED_PIXELS = 8_000_000  # the most that a JPEG is decoded to, within the factor of 4 between its scales
# A JPEG's scale may fall this short. A quarter of a 12-megapixel photo's height is 750, and the side 768.
_NEARLY = 0.97
_SMALLEST_PREVIEW = 640  # pixels on the longer side; a smaller preview in a RAW file would cost hits

_TRANSPOSES = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_LIBRAW_FLIPS = (1, 2, 4, 3, 5, 8, 6, 7)  # the EXIF orientation for each of LibRaw's codes

pi_heif.register_heif_opener()
Image.init()
Image.MAX_IMAGE_PIXELS = MAX_JPEG_PIXELS // 2  # Pillow warns past this, and refuses past twice this
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.")  # remarks on junk metadata


class DecodeError(DeixisError):
    """The bytes are not a photo or video that can be shown. The message is the cause, with no file name."""


@dataclass(frozen=True)
class Picture:
    pixels: NDArray[np.uint8]  # rows x columns x 3
    width: int  # of the upright photo at full size
    height: int


def decode(data: bytes, side: int, *, fit: bool = False) -> Picture:
    """Decode the first frame of a photo, whatever its name says it is. Safe to call from many threads.

    Width and height each shrink on their own, to between about `side` and twice that, which is all that a
    model with a square input needs. With `fit` the shape is kept, and the longer side is at most `side`.
    Nothing is enlarged.
    """
    file_format = detect_format(data)
    if file_format is None:
        raise DecodeError("not a photo in a supported format" if data else "the file is empty")
    try:
        if _may_be_raw(data, file_format) and (picture := _decode_raw(data, side, fit)):
            return picture
        if file_format == "RAW":
            raise DecodeError("a damaged RAW file, or one from a camera that LibRaw does not know")
        image, size = _load(data, file_format, side, fit)
        if file_format == "AVIF":
            image.info["nclx_profile"] = read_nclx(data)
        return to_picture(image, size, side, fit)
    except (DecodeError, MemoryError):
        raise
    except Image.DecompressionBombError as error:
        limit = MAX_JPEG_PIXELS if file_format == "JPEG" else MAX_PIXELS
        raise DecodeError(f"the picture is over the limit of {limit // 10**6} megapixels") from error
    except Exception as error:  # decoders report damage with exceptions of every type
        cause = " ".join(str(error).split()) or type(error).__name__
        raise DecodeError(f"a damaged or unsupported {file_format} file: {cause}") from error


def open_image(data: bytes, file_format: str) -> Image.Image:
    """Read the header with that format's reader alone. `Image.open` would hide why it failed."""
    return Image.OPEN[file_format][0](BytesIO(data), "")


def _load(data: bytes, file_format: str, side: int, fit: bool) -> tuple[Image.Image, tuple[int, int]]:
    """Return the loaded image, perhaps reduced, and its full size. If that fails, try repaired copies."""
    try:
        return _read(open_image(data, file_format), side, fit)
    except (DecodeError, MemoryError, Image.DecompressionBombError):
        raise
    except Exception:
        for repaired in repairs(data, file_format):
            with suppress(OSError, SyntaxError, ValueError, IndexError, TypeError):
                image, size = _read(open_image(repaired, file_format), side, fit)
                if file_format == "JPEG" and _is_mostly_missing(image):
                    raise DecodeError("a truncated JPEG file: over half of the picture is missing") from None
                return image, size
        raise


def _read(image: Image.Image, side: int, fit: bool) -> tuple[Image.Image, tuple[int, int]]:
    width, height = image.size
    reducible = image.format in ("JPEG", "MPO") and not image.info.get("progressive")
    _check_size(width, height, MAX_JPEG_PIXELS if reducible else MAX_PIXELS)
    needed = side / max(width, height) if fit else _NEARLY * side / min(width, height)
    scale = min(needed, sqrt(_REDUCED_PIXELS / (width * height)))
    reduced = image.draft(None, (ceil(width * scale), ceil(height * scale)))
    image.load()
    return image, (width, height) if reduced else image.size


def _check_size(width: int, height: int, limit: int) -> None:
    if width * height > limit:
        raise DecodeError(f"{width} x {height} pixels is over the limit of {limit // 10**6} megapixels")


def _is_mostly_missing(image: Image.Image) -> bool:
    """Return whether the lower half is the flat grey in which libjpeg paints what it never received."""
    lower = image.crop((0, image.height // 2, image.width, image.height)).convert("L")
    return lower.getextrema() == (128, 128)


def to_picture(image: Image.Image, size: tuple[int, int], side: int, fit: bool, turn: int = 0) -> Picture:
    """Return the upright sRGB picture. It is shrunk first, so that the other steps work on few pixels.

    `size` is the full size before turning, and `turn` an EXIF orientation to use in place of the image's own.
    """
    turn = turn or orientation(image)
    small = flatten(image)
    if fit:
        small = small.resize(fitted_size(size, side), Image.Resampling.BICUBIC, reducing_gap=2)
    elif max(small.size) >= 2 * side:
        small = small.reduce((max(1, small.width // side), max(1, small.height // side)))
    small = to_srgb(small, image.info.get("icc_profile"))
    if not image.info.get("icc_profile") and (nclx := image.info.get("nclx_profile")):
        small = nclx_to_srgb(small, nclx)
    if turn in _TRANSPOSES:
        small = small.transpose(_TRANSPOSES[turn])
    width, height = size[::-1] if turn >= 5 else size
    return Picture(np.asarray(small), width, height)


def fitted_size(size: tuple[int, int], side: int) -> tuple[int, int]:
    """Return the size of the same shape whose longer side is at most `side`."""
    scale = min(1, side / max(size))
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def _may_be_raw(data: bytes, file_format: str) -> bool:
    """Return whether to try LibRaw. Pillow takes many RAW files for TIFFs, and LibRaw takes scans for RAW."""
    if file_format != "TIFF":
        return file_format == "RAW"
    try:
        tags = open_image(data, file_format).getexif()
        starts_with_thumbnail = tags.get(Base.NewSubfileType, 0) & 1
    except Exception:
        return True
    return Base.DNGVersion in tags or bool(starts_with_thumbnail)


def _decode_raw(data: bytes, side: int, fit: bool) -> Picture | None:
    """Return the camera's preview or else a quick development, or None if LibRaw cannot open the file."""
    from rawpy import _rawpy as libraw

    with libraw.RawPy() as raw:
        try:
            raw.open_buffer(BytesIO(data))
        except libraw.LibRawError:
            return None
        with suppress(libraw.LibRawError, DecodeError):
            # LibRaw hands a JPEG preview over with the shot's orientation in its EXIF.
            preview = raw.extract_thumb().data
            if isinstance(preview, bytes):
                picture = decode(preview, side, fit=fit)
                if max(picture.width, picture.height) >= _SMALLEST_PREVIEW:
                    return picture
        size, turn = (raw.sizes.width, raw.sizes.height), _LIBRAW_FLIPS[raw.sizes.flip]
        _check_size(*size, MAX_PIXELS)
        developed = Image.fromarray(raw.postprocess(half_size=True, use_camera_wb=True, user_flip=0))
        return to_picture(developed, size, side, fit, turn)
