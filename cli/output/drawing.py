"""Copies of photos with their boxes drawn on."""

import os
from collections.abc import Iterable
from pathlib import Path, PurePath

from PIL import Image, ImageDraw, ImageFont

from deixis.cli.output.palette import INK, colour
from deixis.cli.output.pictures import jpeg, read_indexed
from deixis.cli.output.terminal import printable
from deixis.indexer.decoding.decode import decode
from deixis.indexer.sources.locations import read_photo, reported, writing
from deixis.query.hit import Hit, Match

SIDE = 2_048
_NAME_BYTES = 200  # file systems stop at 255


def draw_photo(path: str, matches: Iterable[Match | None], folder: Path) -> Path:
    """Write `folder`/NAME.boxes.jpg. A phrase with no match is left out."""
    return _save(annotated(read_photo(path), filter(None, matches)), folder, PurePath(path).stem)


def draw_hit(hit: Hit, folder: Path) -> Path:
    """Write `folder`/RANK-NAME.boxes.jpg. Raises OfflineError if the photo cannot be had."""
    image = annotated(read_indexed(hit.id, (hit.path, *hit.copies)), hit.matches)
    return _save(image, folder, f"{hit.rank:03}-{PurePath(hit.path).stem}")


def annotated(data: bytes, matches: Iterable[Match]) -> Image.Image:
    picture = decode(data, SIDE, fit=True)
    image = Image.fromarray(picture.pixels)
    scale, stroke = image.width / picture.width, max(2, round(max(image.size) / 250))
    pen, font = ImageDraw.Draw(image), ImageFont.load_default(max(12, 6 * stroke))
    boxes = [(match, [edge * scale for edge in match.box]) for match in matches]
    for match, box in boxes:
        pen.rectangle(box, outline=colour(match.phrase_index), width=stroke)
    for match, (left, top, _, _) in boxes:  # afterwards, so that no line crosses a label
        label = printable(match.phrase)
        width, height = font.getlength(label) + 4 * stroke, max(18, 9 * stroke)
        left, top = max(0, min(left, image.width - width)), top - height if top >= height else top
        pen.rectangle((left, top, left + width, top + height), fill=colour(match.phrase_index))
        pen.text((left + width / 2, top + height / 2), label, INK, font, anchor="mm")
    return image


def _save(image: Image.Image, folder: Path, name: str) -> Path:
    while len(os.fsencode(name)) > _NAME_BYTES:
        name = name[:-1]
    with reported(str(folder)):
        folder.mkdir(parents=True, exist_ok=True)
    target = folder / f"{name}.boxes.jpg"
    with writing(str(target)) as file:
        file.write(jpeg(image))
    return target
