"""A contact sheet: one HTML file with the hits and their boxes, which loads nothing and runs no script."""

from base64 import b64encode
from collections.abc import Sequence
from pathlib import Path, PurePath

from jinja2 import Environment, FileSystemLoader

from deixis.cli.output.originals import read_picture
from deixis.cli.output.palette import colour
from deixis.cli.output.pictures import OfflineError, thumbnail
from deixis.cli.output.results import link
from deixis.cli.output.terminal import clock, photos_and_videos, printable
from deixis.indexer.outputs import OutputKind
from deixis.indexer.sources.locations import writing
from deixis.indexer.store.reader import Store
from deixis.query.graph import Query
from deixis.query.hit import Hit

_SIDE = 640
_TITLE_END = " · Deixis</title>\n<style>".encode()

SHEET = OutputKind("a contact sheet", lambda file: _TITLE_END in file.read(2**16))


def write_sheet(path: str, query: Query, hits: Sequence[Hit], stores: Sequence[Store]) -> None:
    """Write the sheet. Photos are read as the file is written, so only one is in memory."""
    templates = Environment(
        loader=FileSystemLoader(Path(__file__).parents[1] / "page"),
        autoescape=True,
        # Text marked safe is of a subclass, and is left as it is.
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    videos = sum(hit.time is not None for hit in hits)
    parts = templates.get_template("sheet.html").generate(
        query=query,
        hits=hits,
        found=photos_and_videos(len(hits) - videos, videos),
        clock=clock,
        colour=colour,
        link=link,
        name=lambda path: PurePath(path).name,
        picture=lambda hit: _picture(hit, stores),
    )
    with writing(path) as file:
        file.writelines(part.encode() for part in parts)


def _picture(hit: Hit, stores: Sequence[Store]) -> str | None:
    try:
        return b64encode(thumbnail(read_picture(stores, hit, _SIDE))).decode()
    except OfflineError:
        return None
