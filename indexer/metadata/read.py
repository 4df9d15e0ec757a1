"""Combines a photo's EXIF, IPTC, XMP and sidecars into its metadata.

Within the file, the order is that of the Metadata Working Group's guidelines: EXIF, then XMP, then IPTC,
unless IPTC's digest shows that it was changed after the XMP. Sidecars go before all of those.
"""

import re
from collections import ChainMap
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta

from PIL.ExifTags import Base

from deixis.indexer.metadata.containers import find_blocks
from deixis.indexer.metadata.exif import exif_tags, iptc_tags, windows_tags
from deixis.indexer.metadata.fields import Metadata, NamedRegion
from deixis.indexer.metadata.takeout import takeout_tags
from deixis.indexer.metadata.values import Tags
from deixis.indexer.metadata.xmp import MAX_BYTES, xmp_tags

MAX_SIDECAR_BYTES = MAX_BYTES

_WIDEST_ZONE = timedelta(hours=14, minutes=1)
_COMPANY_SUFFIX = re.compile(r"[ ,]+(corporation|corp|company|co|imaging|optical|inc|ltd)\b.*", re.I)


def read_metadata(data: bytes, sidecars: Mapping[str, bytes] | None = None) -> Metadata:
    """Return the metadata of a photo's bytes. `sidecars` holds their contents by name, weightiest first.

    Whatever is broken or too large is left out, and nothing is raised. GPS is not turned into a place here.
    """
    blocks = find_blocks(data)
    xmp, iptc = [xmp_tags(packet) for packet in blocks.xmp], [iptc_tags(blocks)]
    embedded = [
        exif_tags(blocks),
        *(iptc + xmp if blocks.iptc_is_newer else xmp + iptc),
        windows_tags(blocks),
    ]
    return combine_tags(embedded, sidecars, blocks.exif.get(Base.Orientation, 1), blocks.stored_size)


def combine_tags(
    embedded: Sequence[Tags],
    sidecars: Mapping[str, bytes] | None,
    turn: int = 1,
    stored_size: tuple[int, int] | None = None,
) -> Metadata:
    """Return the metadata that a file's own tags and its sidecars give. Both are listed weightiest first.

    Named regions are made upright by `turn`, the EXIF orientation of the pixels of `stored_size`.
    """
    beside: list[Tags] = []
    for name, content in (sidecars or {}).items():
        if name.lower().endswith(".xmp"):
            beside.append(xmp_tags(content))
        elif len(content) <= MAX_SIDECAR_BYTES:
            beside.append(_added_by_takeout(takeout_tags(content), ChainMap(*embedded)))
    tags = ChainMap(*beside, *embedded)
    with_regions = next((source for source in tags.maps if "regions" in source), {})
    regions = with_regions.get("regions", ())
    if turn in range(2, 9) and not _is_upright(with_regions.get("region_frame"), stored_size, turn):
        regions = [_turned(region, turn) for region in regions]
    latitude, longitude = tags.get("position", (None, None))
    return Metadata(
        taken=_taken(tags) or tags.get("edited"),
        keywords=tags.get("keywords", ()),
        people=tuple(dict.fromkeys([*tags.get("people", ()), *(region.name for region in regions)])),
        regions=tuple(map(_rounded, regions)),
        camera=_camera(tags.get("make", ""), tags.get("model", "")),
        latitude=latitude,
        longitude=longitude,
        other_places=(tags["landmark"],) if "landmark" in tags else (),
        **{name: tags.get(name) for name in ("title", "caption", "rating", "town", "region", "country")},
    )


def _taken(tags: Mapping[str, str]) -> str | None:
    return tags.get("taken") or tags.get("digitised")


def _added_by_takeout(takeout: Tags, embedded: ChainMap[str, object]) -> Tags:
    """Return Takeout's tags, with the file's own keywords and people, which Google Photos does not show.

    Takeout's time is in UTC, so the camera's is kept unless it is a different moment in every time zone.
    """
    own: Tags = dict(embedded)
    if (local := _taken(own)) and "taken" in takeout:
        gap = datetime.fromisoformat(local) - datetime.fromisoformat(takeout["taken"])
        if abs(gap) <= _WIDEST_ZONE:
            del takeout["taken"]
    for name in takeout.keys() & {"keywords", "people"}:
        takeout[name] = tuple(dict.fromkeys([*own.get(name, ()), *takeout[name]]))
    return takeout


def _is_upright(frame: tuple[float, ...] | None, stored: tuple[int, int] | None, turn: int) -> bool:
    """Return whether regions were measured on the upright photo, though the standard says the stored one."""
    return bool(turn >= 5 and frame and stored and (frame[0] - frame[1]) * (stored[0] - stored[1]) < 0)


def _turned(region: NamedRegion, orientation: int) -> NamedRegion:
    """Return where a region of the stored pixels lies once an EXIF orientation has been applied."""
    x0, y0, x1, y1 = region.box
    if orientation >= 5:
        x0, y0, x1, y1 = y0, x0, y1, x1
    if orientation in (2, 3, 6, 7):
        x0, x1 = 1 - x1, 1 - x0
    if orientation in (3, 4, 7, 8):
        y0, y1 = 1 - y1, 1 - y0
    return NamedRegion(region.name, (x0, y0, x1, y1))


def _rounded(region: NamedRegion) -> NamedRegion:
    x0, y0, x1, y1 = (round(edge, 5) for edge in region.box)
    return NamedRegion(region.name, (x0, y0, x1, y1))


def _camera(make: str, model: str) -> str | None:
    """Return the model with its maker's name once, such as "NIKON D500" or "Apple iPhone 15"."""
    make = _COMPANY_SUFFIX.sub("", make)
    names_maker = not set(make.lower().split()).isdisjoint(model.lower().split())
    return (model if names_maker else f"{make} {model}".strip()) or None
