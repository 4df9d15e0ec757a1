"""Finds the EXIF, IPTC and XMP blocks in a photo's file, with Pillow and without decoding any pixel."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass, field
from io import BytesIO
from itertools import chain
from typing import Any

from PIL import Image, IptcImagePlugin, PngImagePlugin
from PIL.ExifTags import IFD, Base

from deixis.indexer.decoding.decode import open_image
from deixis.indexer.decoding.formats import detect_format
from deixis.indexer.decoding.salvage import repairs

_IPTC, _IPTC_DIGEST = 0x0404, 0x0425  # Photoshop's resources
_EXTENDED_XMP = b"http://ns.adobe.com/xmp/extension/\0"  # then an id, a length and an offset: 40 bytes
_HEADER_BYTES = 1 << 20  # where a RAW file's blocks are looked for
_PNG_TEXT = (b"eXIf", b"iTXt", b"tEXt", b"zTXt")


@dataclass
class Blocks:
    """A file's metadata, not yet interpreted. A block that is missing or broken is empty."""

    exif: dict[int, Any] = field(default_factory=dict)  # the first directory and the Exif directory
    gps: dict[int, Any] = field(default_factory=dict)
    iptc: dict[tuple[int, int], Any] = field(default_factory=dict)
    iptc_is_newer: bool = False  # a program that knows no XMP has changed the IPTC block
    xmp: list[bytes] = field(default_factory=list)
    stored_size: tuple[int, int] | None = None  # before the orientation is applied, where that is known


def find_blocks(data: bytes) -> Blocks:
    """Return whatever blocks can be read. Damage to one costs none of the others."""
    blocks, file_format = Blocks(), detect_format(data)
    with suppress(Exception):  # Pillow reports damage with exceptions of every type
        if file_format == "PNG":
            _read_png(data, blocks)
        elif file_format == "RAW":
            _read_raw(data, blocks)
        elif file_format:
            _read_image(data, file_format, blocks)
    if file_format == "TIFF" and not blocks.exif:  # a RAW file whose pixels Pillow cannot describe
        _read_exif(data, blocks)
    return blocks


def _read_image(data: bytes, file_format: str, blocks: Blocks) -> None:
    for candidate in chain([data], repairs(data, file_format)):
        with suppress(Exception):
            image = open_image(candidate, file_format)
            break
    else:
        return
    _read_exif(image.getexif() if file_format == "TIFF" else image.info.get("exif", b""), blocks)
    if turned := image.info.get("original_orientation"):  # the HEIF reader clears the tag
        blocks.exif[Base.Orientation] = turned
    if file_format in ("JPEG", "WEBP"):
        blocks.stored_size = image.size
    if file_format != "TIFF" and isinstance(packet := image.info.get("xmp"), bytes):
        blocks.xmp.append(packet)
    segments = (body for _, body in getattr(image, "applist", ()) if body.startswith(_EXTENDED_XMP))
    if extended := b"".join(body[len(_EXTENDED_XMP) + 40 :] for body in sorted(segments)):
        blocks.xmp.append(extended)
    blocks.iptc = IptcImagePlugin.getiptcinfo(image) or {}  # pyright: ignore[reportArgumentType]
    resources = image.info.get("photoshop", {})
    if _IPTC in resources and any(stored := resources.get(_IPTC_DIGEST, b"")):
        blocks.iptc_is_newer = stored != hashlib.md5(resources[_IPTC], usedforsecurity=False).digest()


def _read_png(data: bytes, blocks: Blocks) -> None:
    """Read the chunks one by one, since Pillow reaches those after the pixels only by decoding them."""
    file = BytesIO(data)
    file.seek(8)
    stream = PngImagePlugin.PngStream(file)
    with suppress(Exception):  # which is also how the file's end is reported
        while True:
            kind, start, length = stream.read()
            if kind == b"IHDR" or kind in _PNG_TEXT:
                with suppress(ValueError, SyntaxError):
                    stream.call(kind, start, length)
            file.seek(start + length + 4)
    info: dict[Any, Any] = stream.im_info
    blocks.stored_size = stream.im_size
    blocks.xmp += [info["xmp"]] if "xmp" in info else []
    # ImageMagick writes EXIF in hexadecimal, after three lines of heading.
    legacy = "".join(info.get("Raw profile type exif", "").split("\n")[3:])
    _read_exif(info.get("exif") or bytes.fromhex(legacy), blocks)


def _read_raw(data: bytes, blocks: Blocks) -> None:
    """Read a RAW file that does not announce itself as TIFF. Each maker wraps TIFF in its own way."""
    head = data[:_HEADER_BYTES]
    if head.startswith(b"FUJIFILM"):  # the metadata is that of the JPEG preview
        _read_image(data[int.from_bytes(head[84:88]) :], "JPEG", blocks)
    elif head[4:8] == b"ftyp":  # CR3 has a box for each directory
        for box, target in ((b"CMT1", blocks.exif), (b"CMT2", blocks.exif), (b"CMT4", blocks.gps)):
            _read_exif(head.partition(box)[2], directory := Blocks())
            target.update(directory.exif)
        start, end = head.find(b"<x:xmpmeta"), head.find(b"</x:xmpmeta>")
        blocks.xmp += [head[start:end] + b"</x:xmpmeta>"] if 0 <= start < end else []
    elif head.startswith(b"\0MRM"):
        _read_exif(head.partition(b"\0TTW")[2][4:], blocks)
    elif b"HEAPCCDR" not in head[:14]:  # the others differ from TIFF in their magic number at most
        _read_exif((b"II*\0" if head.startswith(b"II") else b"MM\0*") + data[4:], blocks)
    if Base.DateTimeOriginal not in blocks.exif:
        from rawpy import _rawpy as libraw

        with libraw.RawPy() as raw:
            raw.open_buffer(BytesIO(data))
            if raw.other.timestamp.year > 1970:
                blocks.exif[Base.DateTimeOriginal] = raw.other.timestamp.isoformat()


def _read_exif(source: Image.Exif | bytes, blocks: Blocks) -> None:
    exif = Image.Exif() if isinstance(source, bytes) else source
    with suppress(Exception):
        if isinstance(source, bytes):
            exif.load(source)
        for tag in exif:
            with suppress(Exception):
                blocks.exif[tag] = exif[tag]
        blocks.exif.update(exif.get_ifd(IFD.Exif))
    with suppress(Exception):
        blocks.gps.update(exif.get_ifd(IFD.GPSInfo))
    if isinstance(packet := blocks.exif.pop(Base.XMLPacket, None), bytes):
        blocks.xmp.append(packet)
