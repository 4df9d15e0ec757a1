"""One picture, saved in the many ways that archives hold it."""

from io import BytesIO

import numpy as np
import pillow_heif.as_plugin
import tifffile
from PIL import Image
from PIL.ExifTags import Base

# pillow-heif only writes the tests' files. They are read by pi-heif, which Deixis depends on.
Image.register_save("HEIF", pillow_heif.as_plugin._save_heif)

# What a camera does to the upright picture before it stores it with each orientation.
STORED_AS = {
    1: lambda pixels: pixels,
    2: np.fliplr,
    3: lambda pixels: np.rot90(pixels, 2),
    4: np.flipud,
    5: lambda pixels: pixels.swapaxes(0, 1),
    6: np.rot90,
    7: lambda pixels: np.rot90(pixels, 2).swapaxes(0, 1),
    8: lambda pixels: np.rot90(pixels, -1),
}


def save(picture, kind="JPEG", **options):
    image = picture if isinstance(picture, Image.Image) else Image.fromarray(picture)
    speed = {"AVIF": {"speed": 10}, "HEIF": {"enc_params": {"preset": "ultrafast"}}}.get(kind, {})
    if kind != "TIFF":
        options = {"quality": 95} | speed | options
    image.save(file := BytesIO(), kind, **options)
    return file.getvalue()


def oriented(upright, orientation, kind="JPEG", **options):
    exif = Image.Exif()
    exif[Base.Orientation] = orientation
    return save(STORED_AS[orientation](upright), kind, exif=exif.tobytes(), **options)


def hidden_under_transparency(pixels, rows):
    """A PNG whose top `rows` are transparent over noise, and the picture that a viewer shows."""
    layers = np.dstack([pixels, np.full(pixels.shape[:2], 255, np.uint8)])
    layers[:rows] = np.random.default_rng(0).integers(0, 256, layers[:rows].shape)
    layers[:rows, :, 3] = 0
    shown = pixels.copy()
    shown[:rows] = 255
    return save(layers, "PNG"), shown


def dng(sensor, preview=None, orientation=1):
    """A RAW file laid out as cameras do it: a thumbnail first, then the mosaic and a JPEG preview."""
    linear = (STORED_AS[orientation](sensor) / 255) ** 2.2 * 65535
    mosaic = linear[..., 1].copy()
    mosaic[::2, ::2], mosaic[1::2, 1::2] = linear[::2, ::2, 0], linear[1::2, 1::2, 2]
    xyz_to_srgb = (32406, -15372, -4986, -9689, 18758, 415, 557, -2040, 10570)
    camera = [
        (Base.Make, "s", 0, "Maker"),
        (Base.Model, "s", 0, "Model"),
        (Base.Orientation, "H", 1, orientation),
        (Base.DNGVersion, "B", 4, (1, 4, 0, 0)),
        (Base.ColorMatrix1, "2i", 9, [part for value in xyz_to_srgb for part in (value, 10000)]),
        (Base.AsShotNeutral, "2I", 3, (1, 1) * 3),
    ]
    pattern = [(Base.CFARepeatPatternDim, "H", 2, (2, 2)), (33422, "B", 4, (0, 1, 1, 2))]
    with tifffile.TiffWriter(file := BytesIO()) as tiff:
        thumbnail = np.zeros((12, 16, 3), np.uint8)
        first = {"subifds": 1 + (preview is not None), "datetime": "2015:06:07 23:59:00", "extratags": camera}
        tiff.write(thumbnail, subfiletype=1, metadata=None, **first)
        tiff.write(mosaic.astype(np.uint16), photometric="cfa", extratags=pattern, metadata=None)
        if preview is not None:
            stored = STORED_AS[orientation](preview)
            layout = {"shape": stored.shape, "dtype": "u1", "rowsperstrip": len(stored), "metadata": None}
            tiff.write(iter([save(stored)]), compression="zlib", subfiletype=1, **layout)
    if preview is not None:  # tifffile writes no JPEG by itself, so the strip is relabelled
        file.seek(0)
        with tifffile.TiffFile(file) as tiff:
            tags = tiff.pages[0].pages[1].tags
            tags["Compression"].overwrite(tifffile.COMPRESSION.JPEG)
            tags["PhotometricInterpretation"].overwrite(tifffile.PHOTOMETRIC.YCBCR)
    return file.getvalue()
