"""Interprets what a video's container, its XMP packet and a camcorder's first frame say of it."""

import re
import struct
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime

from av.sidedata.sidedata import Type
from av.video.frame import VideoFrame

from deixis.indexer.metadata import values
from deixis.indexer.metadata.values import MAX_CAPTION, Tags
from deixis.indexer.metadata.xmp import xmp_tags

_VENDOR_PREFIX = re.compile(r"^com\.(apple\.quicktime|android)\.")
# ISO 6709 writes degrees, then perhaps minutes and seconds, with no separator: +5125.014-00004.836/
_POSITION = re.compile(r"([+-])(\d{1,2})((?:\d\d){0,2})(\.\d*)?([+-])(\d{1,3})((?:\d\d){0,2})(\.\d*)?")
_UNSET_CLOCK = ("1904-01-01", "1970-01-01")  # the epochs of QuickTime and Unix

# AVCHD's "modified DV pack metadata": this marker, a count, and then entries of a tag and four bytes.
_CAMCORDER_MARKER = bytes.fromhex("17ee8c60f84d11d98cd60800200c9a66") + b"MDPM"
_DATE, _TIME, _LATITUDE, _LONGITUDE, _MAKE, _MODEL = 0x18, 0x19, 0xB1, 0xB5, 0xE0, 0xE4
_MAKES = {b"\x01\x03": "Panasonic", b"\x01\x08": "Sony", b"\x10\x11": "Canon", b"\x11\x04": "JVC"}


def video_tags(container_tags: Mapping[str, str], first_frame: VideoFrame) -> list[Tags]:
    """Return the tags of each source within the file, weightiest first.

    The container's time of creation comes last of the times, because it is in UTC and editors overwrite it.
    """
    # A maker's own tag goes last, and so replaces a general one of the same name.
    names = sorted(container_tags, key=lambda name: "." in name)
    tags = {_VENDOR_PREFIX.sub("", name.lower()): container_tags[name] for name in names}
    packet = tags.get("xmp", "").encode(errors="replace")
    return [_camcorder_tags(first_frame), _container_tags(tags), xmp_tags(packet)]


def _container_tags(tags: Mapping[str, str]) -> Tags:
    def first(*names: str) -> str:
        return next(filter(None, map(tags.get, names)), "")

    # A bare year is a film's release, and says less than the time of creation.
    recorded = first("creationdate", "date_recorded", "date")
    return values.filled(
        taken=values.moment(recorded) if len(recorded) > 4 else None,
        edited=_creation_time(first("creation_time"), first("com.samsung.android.utc_offset"))
        or values.moment(recorded),
        title=values.text(first("title", "displayname")),
        caption=values.text(first("description", "comment"), MAX_CAPTION),
        keywords=values.names(re.split("[,;]", first("keywords"))),
        make=values.text(first("make", "manufacturer")),
        model=values.text(first("model")),
        position=_position(first("location.iso6709", "location")),
    )


def _creation_time(utc: str, offset: str) -> str | None:
    """Return the time on the camera's clock if the offset from UTC is known, and otherwise in UTC."""
    time = values.moment(utc)
    if time is None or time.startswith(_UNSET_CLOCK):
        return None
    with suppress(ValueError, OverflowError):
        if shift := datetime.strptime(offset, "%z").utcoffset():
            return (datetime.fromisoformat(time) + shift).isoformat()
    return time


def _position(text: str) -> tuple[float, float] | None:
    def angle(sign: str, degrees: str, sixtieths: str, fraction: str | None) -> float | None:
        parts = [degrees, *re.findall("..", sixtieths)]
        parts[-1] += fraction or ""
        return values.degrees(parts, "S" if sign == "-" else "N")

    match = _POSITION.match(text)
    return values.position(angle(*match.groups()[:4]), angle(*match.groups()[4:])) if match else None


def _camcorder_tags(frame: VideoFrame) -> Tags:
    """Return what an AVCHD camcorder writes into the H.264 stream, since an MTS file has no tags."""
    messages = (bytes(data) for data in frame.side_data[:] if data.type == Type.SEI_UNREGISTERED)
    message = next((each for each in messages if each.startswith(_CAMCORDER_MARKER)), b"")
    body = message[len(_CAMCORDER_MARKER) + 1 :]
    entries: dict[int, bytes] = dict(struct.iter_unpack("B4s", body[: len(body) // 5 * 5]))

    def angle(tag: int) -> float | None:
        """Return the angle whose hemisphere is at `tag`. Degrees, minutes and seconds follow as fractions."""
        fractions = [struct.unpack(">HH", entries.get(tag + place, bytes(4))) for place in (1, 2, 3)]
        if not fractions[0][1]:
            return None
        parts = [numerator / (denominator or 1) for numerator, denominator in fractions]
        return values.degrees(parts, entries.get(tag, b"")[:1].decode("latin-1"))

    # The digits are binary-coded decimal, after one byte for the time zone.
    digits = (entries.get(_DATE, b"")[1:] + entries.get(_TIME, b"")).hex()
    return values.filled(
        taken=values.moment(re.sub(r"^(....)(..)(..)(..)(..)(..)$|.*", r"\1-\2-\3 \4:\5:\6", digits)),
        make=_MAKES.get(entries.get(_MAKE, b"")[:2]),
        model=values.legacy_text(b"".join(entries.get(_MODEL + part, b"") for part in range(3))),
        position=values.position(angle(_LATITUDE), angle(_LONGITUDE)),
    )
