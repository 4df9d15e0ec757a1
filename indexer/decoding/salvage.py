"""Repairs files that viewers show and Pillow refuses, because of invalid metadata beside intact pixels."""

import zlib
from collections.abc import Iterator

_EXIF, _ADOBE, _COMMENT, _SCAN = 0xE1, 0xEE, 0xFE, 0xDA  # JPEG markers
_TIFF_METADATA = (700, 33723, 34377, 34665, 34675, 34853)  # XMP, IPTC, Photoshop, EXIF, ICC and GPS
_PNG_PICTURE = (b"IHDR", b"PLTE", b"tRNS", b"IDAT")
_PNG_END = b"\0\0\0\0IEND\xaeB`\x82"


def repairs(data: bytes, file_format: str) -> Iterator[bytes]:
    """Yield copies of a file with less and less metadata. EXIF goes last, as it holds the orientation."""
    if file_format == "JPEG":
        yield _bare_jpeg(data, keep=(_ADOBE, _EXIF))
        yield _bare_jpeg(data, keep=(_ADOBE,))
    elif file_format == "PNG":
        yield _bare_png(data)
    elif file_format == "TIFF":
        yield _bare_tiff(data)
    elif file_format in ("AVIF", "HEIF"):
        # Readers pass over an item of an unknown type, and renaming it moves no offset.
        yield data.replace(b"\0\0Exif", b"\0\0junk", 1)


def _bare_jpeg(data: bytes, keep: tuple[int, ...]) -> bytes:
    """Return the file without comments and application segments, and with an end marker added."""
    parts, at = [data[:2]], 2
    while 0 <= (at := data.find(b"\xff", at)) < len(data) - 3 and (marker := data[at + 1]) != _SCAN:
        if not 0xC0 <= marker <= _COMMENT:  # padding, or stray bytes between segments
            at += 1
            continue
        end = at + 2 + int.from_bytes(data[at + 2 : at + 4])
        if marker < 0xE0 or marker in keep:
            parts.append(data[at:end])
        at = end
    return b"".join([*parts, data[at:], b"\xff\xd9"])


def _bare_png(data: bytes) -> bytes:
    """Return the file with only the chunks that make the picture, and EXIF if its checksum holds."""
    parts, at = [data[:8]], 8
    while at + 12 <= len(data) and (name := data[at + 4 : at + 8]) != b"IEND":
        chunk = data[at : at + 12 + int.from_bytes(data[at : at + 4])]
        if name in _PNG_PICTURE or (name == b"eXIf" and zlib.crc32(chunk[4:-4]).to_bytes(4) == chunk[-4:]):
            parts.append(chunk)
        at += len(chunk)
    return b"".join([*parts, _PNG_END])


def _bare_tiff(data: bytes) -> bytes:
    """Return the file with its first picture's metadata under a private tag, which moves no offset."""
    order = "little" if data.startswith(b"II") else "big"
    bare, start = bytearray(data), int.from_bytes(data[4:8], order) + 2
    for at in range(start, start + 12 * int.from_bytes(data[start - 2 : start], order), 12):
        if int.from_bytes(data[at : at + 2], order) in _TIFF_METADATA:
            bare[at : at + 2] = b"\xfe\xfe"
    return bytes(bare)
