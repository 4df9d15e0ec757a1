"""Reads a photo's orientation and its date of capture from its metadata.

Cameras and editors write all kinds of invalid metadata, so no error in it may fail a photo.
"""

import re
from contextlib import suppress
from datetime import date

from PIL import Image
from PIL.ExifTags import IFD, Base

_DAY = re.compile(r"\s*(\d{4})[:/.-](\d\d?)[:/.-](\d\d?)")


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


def capture_date(image: Image.Image) -> date | None:
    """Return the day the photo was taken, or else digitised, or else last edited. EXIF goes before XMP."""
    taken: list[object] = []
    digitised: list[object] = []
    edited = None
    with suppress(Exception):
        exif = image.getexif()
        edited = exif.get(Base.DateTime)
        taken.append(exif.get(Base.DateTimeOriginal))
        shot = exif.get_ifd(IFD.Exif)
        taken.append(shot.get(Base.DateTimeOriginal))
        digitised.append(shot.get(Base.DateTimeDigitized))
    if isinstance(xmp := image.info.get("xmp"), bytes):
        taken += _xmp_days(xmp, b"exif:DateTimeOriginal", b"photoshop:DateCreated")
        digitised += _xmp_days(xmp, b"exif:DateTimeDigitized", b"x[am]p:CreateDate")
    return next(filter(None, map(_day, [*taken, *digitised, edited])), None)


def _xmp_days(xmp: bytes, *properties: bytes) -> list[str]:
    """Return the properties' days, in the order given. A year or a month alone stands for its first day."""
    value = rb"""(?:\s*=\s*["']|>)\s*(\d{4})(?:[:-](\d\d)(?:[:-](\d\d))?)?(?![\d/.:-])"""
    found = (parts for name in properties for parts in re.findall(name + value, xmp))
    return [b"-".join(part or b"01" for part in parts).decode() for parts in found]


def _day(text: object) -> date | None:
    if isinstance(text, str) and (match := _DAY.match(text)):
        with suppress(ValueError):  # a clock that was never set reads 0000:00:00
            return date(*map(int, match.groups()))
    return None
