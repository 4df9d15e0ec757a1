"""Copies of photos with their boxes drawn on."""

import os
from collections.abc import Iterable
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from deixis.cli.output.palette import INK, colour
from deixis.cli.output.pictures import jpeg
from deixis.cli.output.terminal import printable
from deixis.errors import DeixisError
from deixis.indexer.decoding.decode import Picture
from deixis.indexer.outputs import DRAWN_ENDING, OutputKind, check_output
from deixis.indexer.sources.locations import is_local, reported, writing
from deixis.query.hit import Match

SIDE = 2_048
_NAME_BYTES = 200  # file systems stop at 255
_MARK = b"Boxes drawn by Deixis"
# The comment comes straight after the JFIF header. An editor's copy would have its own metadata there.
_DRAWN_COPY = OutputKind("a copy with boxes", lambda file: _MARK in file.read(64))


def check_folder(folder: str) -> None:
    """Raise DeixisError unless copies can be written in the folder, which need not exist yet."""
    if is_local(folder):
        nearest = next(
            path for path in (Path(folder), *Path(folder).absolute().parents) if os.path.lexists(path)
        )
        if not nearest.is_dir() or not os.access(nearest, os.W_OK):
            raise DeixisError(f"cannot draw in {folder}: {nearest} is not a folder that can be written")


def draw_boxes(picture: Picture, matches: Iterable[Match], target: str) -> None:
    """Write an upright JPEG of a picture, best decoded to fit SIDE, with a labelled box for each match."""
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
    if is_local(target):
        with reported(target):
            Path(target).parent.mkdir(parents=True, exist_ok=True)
    with writing(target) as file:
        file.write(jpeg(image, comment=_MARK))


def copy_path(folder: str, name: str, photos: Iterable[str | None]) -> str:
    """Return `folder`/NAME.boxes.jpg. Raise DeixisError if that is taken, as by one of `photos`."""
    check_folder(folder)
    while len(os.fsencode(name)) > _NAME_BYTES:
        name = name[:-1]
    target = f"{folder.rstrip('/')}/{name}{DRAWN_ENDING}"
    if not is_local(folder) or Path(folder).exists():
        check_output(target, _DRAWN_COPY, {"photo": photos})
    return target
