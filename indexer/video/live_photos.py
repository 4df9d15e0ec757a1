"""Tells whether a clip is the moving half of a Live Photo.

An iPhone gives the still and the clip one name, and writes one identifier into both as plain text. So a pair
is recognised without a decoder, which could hang or crash a scan, and without PyAV. Converters drop the
identifier, and other phones write none, so a clip of a few seconds that was shot with the still counts too.
"""

import os
import re
import struct
from datetime import datetime, timedelta
from typing import BinaryIO

CLIP_EXTENSIONS = frozenset({"mov", "mp4"})
IDENTIFIER_KEY = "com.apple.quicktime.content.identifier"

_IDENTIFIER = re.compile(rb"[0-9A-F]{8}(?:-[0-9A-F]{4}){3}-[0-9A-F]{12}", re.IGNORECASE)
_METADATA_BYTES = 2**18  # the most that is read at once; the header of a three-second clip is far smaller
_MAX_BOXES = 16  # a Live Photo's clip has four at its top level
_LONGEST_SECONDS = 4.5
_EPOCH, _LATEST = datetime(1904, 1, 1), 2**32  # QuickTime counts seconds from it
# The clip's time is in UTC and the still's is local, so they differ by some time zone's quarters of an hour.
_ZONE_STEP, _WIDEST_ZONE, _TOLERANCE = timedelta(minutes=15), timedelta(hours=14), timedelta(seconds=5)


def is_live_photo(clip: BinaryIO, still: BinaryIO, taken: datetime | None = None) -> bool:
    """Return whether two seekable files are one Live Photo. Under a megabyte is read, whatever their sizes.

    The name alone does not settle it, since cameras reuse names and a video may lie beside its poster.
    `taken` is the still's time of capture.
    """
    header = _movie_header(clip)
    identifiers = _IDENTIFIER.findall(header) if IDENTIFIER_KEY.encode() in header else []
    seconds, created = _length_and_time(header)
    is_short, has_other_identifier = 0 < seconds <= _LONGEST_SECONDS, False
    if not (identifiers or is_short):
        return False
    # EXIF is at the start of a still, unless an editor has moved a HEIC file's to the end.
    for offset in (0, max(0, still.seek(0, os.SEEK_END) - _METADATA_BYTES)):
        still.seek(offset)
        part = still.read(_METADATA_BYTES)
        if any(identifier in part for identifier in identifiers):
            return True
        has_other_identifier |= bool(_IDENTIFIER.search(part))
    if taken and created:
        gap = abs(taken - created)
        return (
            is_short
            and gap <= _WIDEST_ZONE + _TOLERANCE
            and (gap + _TOLERANCE) % _ZONE_STEP <= 2 * _TOLERANCE
        )
    return is_short and bool(identifiers) and not has_other_identifier


def _length_and_time(header: bytes) -> tuple[float, datetime | None]:
    """Return the seconds, or 0, and the time of creation that the `mvhd` box in a movie's header states."""
    body = header.partition(b"mvhd")[2]
    fields = struct.Struct(">4xQ8xIQ" if body[:1] == b"\1" else ">4xI4xII")
    created, ticks_per_second, ticks = fields.unpack_from(body.ljust(fields.size, b"\0"))
    time = _EPOCH + timedelta(seconds=created) if 0 < created < _LATEST else None
    return ticks / ticks_per_second if ticks_per_second else 0, time


def _movie_header(file: BinaryIO) -> bytes:
    """Return a QuickTime file's `moov` box, or nothing if it has none or is too long for a Live Photo."""
    offset, end = 0, file.seek(0, os.SEEK_END)
    for _ in range(_MAX_BOXES):
        if offset >= end:
            break
        file.seek(offset)
        head = file.read(16)
        size = int.from_bytes(head[:4])
        if size == 1:  # the size follows the type, in 64 bits
            size = int.from_bytes(head[8:])
        if size < 8:
            break
        if head[4:8] == b"moov" and size <= _METADATA_BYTES:
            return head + file.read(max(0, size - len(head)))
        offset += size
    return b""
