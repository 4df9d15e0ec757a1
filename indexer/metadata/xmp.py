"""Interprets an XMP packet, from a photo's file or from a sidecar."""

import math
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from xml.etree.ElementTree import Element, ParseError

from defusedxml.ElementTree import fromstring

from deixis.indexer.metadata import values
from deixis.indexer.metadata.fields import LEVEL_SEPARATOR, MAX_LEVELS, NamedRegion
from deixis.indexer.metadata.values import MAX_CAPTION, MAX_ITEMS, Tags

MAX_BYTES = 4 << 20

_NAMESPACES = {
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "xml": "http://www.w3.org/XML/1998/namespace",
    "dc": "http://purl.org/dc/elements/1.1/",
    "xmp": "http://ns.adobe.com/xap/1.0/",
    "exif": "http://ns.adobe.com/exif/1.0/",
    "tiff": "http://ns.adobe.com/tiff/1.0/",
    "photoshop": "http://ns.adobe.com/photoshop/1.0/",
    "lr": "http://ns.adobe.com/lightroom/1.0/",
    "digiKam": "http://www.digikam.org/ns/1.0/",
    "iptcCore": "http://iptc.org/std/Iptc4xmpCore/1.0/xmlns/",
    "iptcExt": "http://iptc.org/std/Iptc4xmpExt/2008-02-29/",
    "mwg-kw": "http://www.metadataworkinggroup.com/schemas/keywords/",
    "mwg-rs": "http://www.metadataworkinggroup.com/schemas/regions/",
    "stArea": "http://ns.adobe.com/xmp/sType/Area#",
    "stDim": "http://ns.adobe.com/xap/1.0/sType/Dimensions#",
    "MicrosoftPhoto": "http://ns.microsoft.com/photo/1.0/",
    "MP": "http://ns.microsoft.com/photo/1.2/",
    "MPRI": "http://ns.microsoft.com/photo/1.2/t/RegionInfo#",
    "MPReg": "http://ns.microsoft.com/photo/1.2/t/Region#",
}


def _qualified(name: str) -> str:
    prefix, _, local = name.partition(":")
    return f"{{{_NAMESPACES[prefix]}}}{local}"


class _Node:
    """An XMP value. RDF may write a structure's fields as attributes, as elements, or in a Description."""

    def __init__(self, element: Element | None) -> None:
        self._element = Element("") if element is None else element
        self._holders = [self._element, *self._element.findall(_qualified("rdf:Description"))]

    def __getitem__(self, name: str) -> "_Node":
        """Return a field, which is empty if it is missing."""
        tag = _qualified(name)
        for holder in self._holders:
            if tag in holder.attrib:
                (element := Element(tag)).text = holder.attrib[tag]
                return _Node(element)
            if (element := holder.find(tag)) is not None:
                return _Node(element)
        return _Node(None)

    def items(self) -> list["_Node"]:
        """Return the items of an array, with the default language first. A plain value is its own item."""
        found = list(islice(self._element.iterfind(f"*/{_qualified('rdf:li')}"), MAX_ITEMS))
        found.sort(key=lambda item: item.get(_qualified("xml:lang")) != "x-default")
        return [_Node(item) for item in found] or ([self] if self._element.text else [])

    def texts(self) -> list[str]:
        return [text for item in self.items() if (text := (item._element.text or "").strip())]

    def text(self) -> str:
        return next(iter(self.texts()), "")


def xmp_tags(packet: bytes) -> Tags:
    """Return a packet's tags, or none if it is too large. If it is broken or has a DTD, only dates are read.

    Regions are in the frame of the stored pixels, whose size "region_frame" gives if the packet does.
    """
    # An empty one would raise a parser's error, whose reference cycle keeps an open video in memory.
    if not 0 < len(packet) <= MAX_BYTES:
        return {}
    try:
        # Writers pad a packet with NULs. In UTF-16, which starts with its mark, a last NUL is half a letter.
        is_wide = packet.startswith((b"\xff\xfe", b"\xfe\xff"))
        root = fromstring(packet if is_wide else packet.strip(b"\0 \t\r\n"), forbid_dtd=True)
    except (ParseError, ValueError, LookupError):
        return _dates_in_broken(packet)
    xmp = _Node(next(root.iter(_qualified("rdf:RDF")), None))
    shown = next(iter(xmp["iptcExt:LocationShown"].items()), xmp["iptcExt:LocationShown"])
    named = [*_mwg_regions(xmp)]
    mwg_names = {name for name, _ in named}
    named += (region for region in _microsoft_regions(xmp) if region[0] not in mwg_names)
    frame = xmp["mwg-rs:Regions"]["mwg-rs:AppliedToDimensions"]
    return values.filled(
        **_dates(lambda name: xmp[name].text()),
        title=values.text(xmp["dc:title"].text()),
        caption=values.text(xmp["dc:description"].text(), MAX_CAPTION),
        keywords=_keywords(xmp),
        people=values.names([*(name for name, _ in named), *xmp["iptcExt:PersonInImage"].texts()]),
        regions=tuple(dict.fromkeys(region for _, region in named if region)),
        region_frame=_numbers([frame["stDim:w"].text(), frame["stDim:h"].text()], 2),
        rating=values.rating(xmp["xmp:Rating"].text()),
        make=values.text(xmp["tiff:Make"].text()),
        model=values.text(xmp["tiff:Model"].text()),
        position=values.position(_angle(xmp["exif:GPSLatitude"]), _angle(xmp["exif:GPSLongitude"])),
        landmark=values.text(xmp["iptcCore:Location"].text() or shown["iptcExt:Sublocation"].text()),
        town=values.text(xmp["photoshop:City"].text() or shown["iptcExt:City"].text()),
        region=values.text(xmp["photoshop:State"].text() or shown["iptcExt:ProvinceState"].text()),
        country=values.text(xmp["photoshop:Country"].text() or shown["iptcExt:CountryName"].text()),
    )


def _dates(read: Callable[[str], str]) -> Tags:
    """Return the times of capture and of digitising, given a function from a property's name to its text."""

    def first(*names: str) -> str | None:
        return next(filter(None, (values.moment(read(name)) for name in names)), None)

    return values.filled(
        taken=first("exif:DateTimeOriginal", "photoshop:DateCreated"),
        digitised=first("exif:DateTimeDigitized", "xmp:CreateDate"),
    )


def _dates_in_broken(packet: bytes) -> Tags:
    def read(name: str) -> str:
        match = re.search(name.encode() + rb"""(?:\s*=\s*["']|>)([ -~]{4,40})""", packet)
        return match[1].decode() if match else ""

    return _dates(read)


def _keywords(xmp: _Node) -> tuple[str, ...]:
    """Return the plain keywords, and then the nested ones in any of the four ways that they are written."""
    slashed = [*xmp["digiKam:TagsList"].texts(), *xmp["MicrosoftPhoto:LastKeywordXMP"].texts()]
    return values.names(
        [
            *xmp["dc:subject"].texts(),
            *xmp["lr:hierarchicalSubject"].texts(),
            *(path.replace("/", LEVEL_SEPARATOR) for path in slashed),
            *islice(_keyword_paths(xmp["mwg-kw:Keywords"]["mwg-kw:Hierarchy"], ()), MAX_ITEMS),
        ]
    )


def _keyword_paths(level: _Node, above: tuple[str, ...]) -> Iterator[str]:
    for item in level.items() if len(above) < MAX_LEVELS else ():
        path = (*above, item["mwg-kw:Keyword"].text())
        yield from [*_keyword_paths(item["mwg-kw:Children"], path)] or [LEVEL_SEPARATOR.join(path)]


def _mwg_regions(xmp: _Node) -> Iterator[tuple[str, NamedRegion | None]]:
    """Yield each name with its region, if it has a valid one. An area is given by its centre."""
    for item in xmp["mwg-rs:Regions"]["mwg-rs:RegionList"].items():
        name, area = values.text(item["mwg-rs:Name"].text()), item["mwg-rs:Area"]
        if name and item["mwg-rs:Type"].text() not in ("Focus", "BarCode"):
            x, y, w, h = _numbers([area[f"stArea:{side}"].text() for side in "xywh"], 4) or (0, 0, 0, 0)
            yield name, _region(name, x - w / 2, y - h / 2, w, h)


def _microsoft_regions(xmp: _Node) -> Iterator[tuple[str, NamedRegion | None]]:
    """Yield each name with its region, if it has a valid one. A rectangle is given by its top left corner."""
    for item in xmp["MP:RegionInfo"]["MPRI:Regions"].items():
        if name := values.text(item["MPReg:PersonDisplayName"].text()):
            x, y, w, h = _numbers(item["MPReg:Rectangle"].text().split(","), 4) or (0, 0, 0, 0)
            yield name, _region(name, x, y, w, h)


def _region(name: str, left: float, top: float, width: float, height: float) -> NamedRegion | None:
    x0, y0, x1, y1 = (min(max(edge, 0.0), 1.0) for edge in (left, top, left + width, top + height))
    return NamedRegion(name, (x0, y0, x1, y1)) if x0 < x1 and y0 < y1 else None


def _numbers(texts: list[str], count: int) -> tuple[float, ...] | None:
    with suppress(ValueError):
        if len(texts) == count and all(map(math.isfinite, numbers := tuple(map(float, texts)))):
            return numbers
    return None


def _angle(node: _Node) -> float | None:
    """Return the degrees of "38,42.83N", of "38,42,50N" or of a plain number."""
    text = node.text()
    return values.degrees(text.rstrip("NSEWnsew").split(","), text[-1:])
