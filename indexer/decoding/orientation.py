"""Reads a photo's orientation from its metadata.

Cameras and editors write all kinds of invalid metadata, so no error in it may fail a photo.
"""

from contextlib import suppress

from PIL import Image
from PIL.ExifTags import Base


def orientation(image: Image.Image) -> int:
    """Return the EXIF orientation, 1 to 8, that a loaded image still needs.

    The TIFF and HEIF readers turn the pixels as they load them and then clear the tag, and the AVIF reader
    overwrites it with the container's own rotation. Asking after loading is what turns each photo once.
    """
    with suppress(Exception):
        if image.format == "AVIF":  # where only the container counts, and Pillow would also obey XMP
            exif = Image.Exif()
            exif.load(image.info["exif"])
        else:
            exif = image.getexif()
        value = exif.get(Base.Orientation, 1)
        if value in range(1, 9):
            return int(value)
    return 1
