"""Tells whether a clip is the moving half of a Live Photo.

An iPhone gives the still and the clip one name, and writes one identifier into both as plain text. So a pair
is recognised without a decoder, which could hang or crash a scan, and without PyAV.
"""

import os
import re
from typing import BinaryIO

CLIP_EXTENSIONS = frozenset({"mov", "mp4"})
STILL_EXTENSIONS = frozenset({"heic", "heif", "jpeg", "jpg"})
IDENTIFIER_KEY = "com.apple.quicktime.content.identifier"

_IDENTIFIER = re.compile(rb"[0-9A-F]{8}(?:-[0-9A-F]{4}){3}-[0-9A-F]{12}", re.IGNORECASE)
_METADATA_BYTES = 2**18  # the most that is read at once; the header of a three-second clip is far smaller
_MAX_BOXES = 16  # a Live Photo's clip has four at its top level


def is_live_photo(clip: BinaryIO, still: BinaryIO) -> bool:
    """Return whether two seekable files are one Live Photo. Under a megabyte is read, whatever their sizes.

    The name alone does not settle it, since cameras reuse names and a video may lie beside its poster.
    """
    header = _movie_header(clip)
    identifiers = _IDENTIFIER.findall(header) if IDENTIFIER_KEY.encode() in header else []
    if not identifiers:
        return False
    # EXIF is at the start of a still, unless an editor has moved a HEIC file's to the end.
    for offset in (0, max(0, still.seek(0, os.SEEK_END) - _METADATA_BYTES)):
        still.seek(offset)
        part = still.read(_METADATA_BYTES)
        if any(identifier in part for identifier in identifiers):
            return True
    return False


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
