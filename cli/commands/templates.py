"""`deixis templates`: the spatial templates as heat maps."""

from pathlib import Path
from typing import Annotated, BinaryIO

import numpy as np
import typer
from numpy.typing import NDArray
from rich.columns import Columns
from rich.console import Console
from rich.text import Text

from deixis.cli.options import Index, is_absent_default
from deixis.cli.output.terminal import say
from deixis.errors import UsageError

_EXTENT = 3.0  # box sizes from the middle to the edge
_COLOURS = ((33, 72, 160), (245, 245, 240), (200, 35, 40))  # for no, even odds and yes
_TILE, _GAP, _COLUMNS = 200, 28, 5
_FORMATS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG", ".webp": "WEBP"}
_MARK = "deixis templates"  # in EXIF's Software tag, to tell an earlier output from a photo


def templates(
    relations: Annotated[
        list[str] | None, typer.Argument(help='Such as "left of", or `all`.', show_default="the spatial ones")
    ] = None,
    *,
    index: Index,
    out: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Write a picture.", show_default="draw in the terminal"),
    ] = None,
) -> None:
    """Draw where each relation expects its subject, in red. The object is the square in the middle."""
    from deixis.indexer.store.reader import Store
    from deixis.models.backbone.checkpoints import Backbones
    from deixis.models.heads import Heads
    from deixis.models.odds import sigmoid
    from deixis.models.pooling.relations import SPATIAL, canonical
    from deixis.models.pooling.templates import Templates

    if out:
        _check_output(out)
    if is_absent_default(index):
        known = Templates.of(Heads.default(Backbones()))
    else:
        known = Templates.of(Heads.for_index(index, Store.open(index).backbones))
    names = [name for name in SPATIAL if name in known.tables]
    names = sorted(known.tables) if relations == ["all"] else list(map(canonical, relations or names))
    if unknown := [name for name in names if name not in known.tables]:
        raise UsageError(
            f"there is no template for {unknown[0]!r}; there are: {', '.join(sorted(known.tables))}"
        )
    # The subject is drawn smaller than the object, as it mostly is.
    steps = np.linspace(-_EXTENT, _EXTENT, _TILE if out else 24, dtype=np.float32) / 10
    centres = np.stack(np.meshgrid(steps, steps), -1)
    subjects = np.concatenate([centres - 0.035, centres + 0.035], -1)
    object = np.array([-0.06, -0.06, 0.06, 0.06])
    maps = {name: sigmoid(known.logits(name, subjects, object)) for name in names}
    outline = np.abs(np.abs(centres).max(-1) - 0.06) < (steps[1] - steps[0]) / 2
    if out:
        _write_picture(out, maps, outline)
    else:
        _print_maps(maps, outline)


def _coloured(chances: NDArray) -> NDArray:
    return np.stack(
        [np.interp(chances, (0, 0.5, 1), part) for part in zip(*_COLOURS, strict=True)], -1
    ).astype("u1")


def _check_output(out: str) -> None:
    from deixis.indexer.outputs import OutputKind, check_output

    if Path(out).suffix.lower() not in _FORMATS:
        raise UsageError(f"{out}: the picture's name must end in .png, .jpg or .webp")
    check_output(out, OutputKind("a picture of templates", _is_marked))


def _is_marked(file: BinaryIO) -> bool:
    from PIL import Image
    from PIL.ExifTags import Base

    try:
        return Image.open(file).getexif().get(Base.Software) == _MARK
    except Exception:  # decoders report damage with exceptions of every type
        return False


def _write_picture(out: str, maps: dict[str, NDArray], outline: NDArray) -> None:
    from PIL import Image, ImageDraw
    from PIL.ExifTags import Base

    from deixis.indexer.sources.locations import writing

    pitch, rows = _TILE + _GAP, -(-len(maps) // _COLUMNS)
    sheet = Image.new("RGB", (min(len(maps), _COLUMNS) * pitch + _GAP, rows * pitch + _GAP), "white")
    for number, (name, chances) in enumerate(maps.items()):
        x, y = _GAP + number % _COLUMNS * pitch, _GAP + number // _COLUMNS * pitch
        sheet.paste(Image.fromarray(_coloured(chances) * ~outline[..., None]), (x, y))
        ImageDraw.Draw(sheet).text((x, y - 20), name, "black", font_size=15)
    exif = Image.Exif()
    exif[Base.Software] = _MARK
    with writing(out) as file:
        sheet.save(file, _FORMATS[Path(out).suffix.lower()], exif=exif)
    say(f"Wrote {out}.")


def _print_maps(maps: dict[str, NDArray], outline: NDArray) -> None:
    """Draw the maps in the terminal. Without colour, a denser character means a higher probability.

    A character is twice as tall as it is wide, so each shows two rows.
    """
    console, tiles = Console(), []
    for name, chances in maps.items():
        tile, colours = Text(name, no_wrap=True), _coloured(chances) * ~outline[..., None]
        for row in range(0, len(chances), 2):
            tile.append("\n")
            for column in range(len(chances)):
                upper, lower = ("#" + bytes(colours[each, column]).hex() for each in (row, row + 1))
                ink = (
                    "o" if outline[row : row + 2, column].any() else " .:+#"[int(4.99 * chances[row, column])]
                )
                tile.append(
                    "▀" if console.color_system and not console.no_color else ink, f"{upper} on {lower}"
                )
        tiles.append(tile)
    console.print(Columns(tiles, padding=(1, 2)))
