"""Interprets a file's EXIF and IPTC tags."""

import re

from PIL.ExifTags import GPS, Base

from deixis.indexer.metadata import values
from deixis.indexer.metadata.containers import Blocks
from deixis.indexer.metadata.values import MAX_CAPTION, Tags, legacy_text

# What cameras write in every photo, in place of a caption.
_PLACEHOLDER = re.compile(r"(\w+ ){0,2}digital (still )?camera|sony dsc|default|dcim\\.*|oplus_\d+", re.I)


def exif_tags(blocks: Blocks) -> Tags:
    exif, gps = blocks.exif, blocks.gps
    caption = legacy_text(exif.get(Base.ImageDescription), MAX_CAPTION)
    return values.filled(
        taken=values.moment(exif.get(Base.DateTimeOriginal)),
        digitised=values.moment(exif.get(Base.DateTimeDigitized)),
        edited=values.moment(exif.get(Base.DateTime)),
        caption=None if caption and _PLACEHOLDER.fullmatch(caption) else caption,
        make=legacy_text(exif.get(Base.Make)),
        model=legacy_text(exif.get(Base.Model)),
        position=values.position(
            values.degrees(gps.get(GPS.GPSLatitude), legacy_text(gps.get(GPS.GPSLatitudeRef)) or ""),
            values.degrees(gps.get(GPS.GPSLongitude), legacy_text(gps.get(GPS.GPSLongitudeRef)) or ""),
        ),
    )


def windows_tags(blocks: Blocks) -> Tags:
    """Return the tags that Windows Explorer adds to EXIF, which no standard covers."""

    def wide(tag: int) -> str:
        value = blocks.exif.get(tag)
        return value.decode("utf-16-le", "replace") if isinstance(value, bytes) else ""

    return values.filled(
        title=values.text(wide(Base.XPTitle)),
        caption=values.text(wide(Base.XPComment), MAX_CAPTION),
        keywords=values.names(wide(Base.XPKeywords).split(";")),
        rating=values.rating(blocks.exif.get(Base.Rating)),
    )


def iptc_tags(blocks: Blocks) -> Tags:
    def every(dataset: int) -> list[bytes]:
        value = blocks.iptc.get((2, dataset))
        return value if isinstance(value, list) else [value or b""]

    def first(dataset: int, limit: int = values.MAX_NAME) -> str | None:
        return legacy_text(every(dataset)[0], limit)

    def moment(day_dataset: int, time_dataset: int) -> str | None:
        day, time = first(day_dataset) or "", first(time_dataset) or ""
        return values.moment(f"{day[:4]}-{day[4:6]}-{day[6:8]} {time[:2]}:{time[2:4]}:{time[4:6]}")

    return values.filled(
        title=first(5),
        keywords=values.names(map(legacy_text, every(25))),
        taken=moment(55, 60),
        digitised=moment(62, 63),
        town=first(90),
        landmark=first(92),
        region=first(95),
        country=first(101),
        caption=first(120, MAX_CAPTION),
    )
