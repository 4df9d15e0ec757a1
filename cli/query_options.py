"""The four ways to give a query: in words, by a sketch, and by an example photo's look or layout."""

from collections.abc import Callable, Sequence
from math import isfinite
from typing import TYPE_CHECKING, Annotated

import typer

from deixis.errors import UsageError
from deixis.query.graph import Box, Query
from deixis.query.language.limits import check_phrases

if TYPE_CHECKING:
    from deixis.query.engine import Engine

_PANEL = "In place of a query"

QueryText = Annotated[
    str | None,
    typer.Argument(metavar="QUERY", help='English, or a form such as "(dog, left of, bicycle) & !car".'),
]
Sketch = Annotated[
    list[str] | None,
    typer.Option(
        metavar="LABEL=X0,Y0,X1,Y1",
        help="A thing and its box, in fractions of the frame: dog=0,0.5,0.4,1. Repeat it for each thing.",
        rich_help_panel=_PANEL,
    ),
]
Like = Annotated[
    str | None,
    typer.Option(metavar="PHOTO", help="Photos like this one, or like its --box.", rich_help_panel=_PANEL),
]
Arrangement = Annotated[
    str | None,
    typer.Option(
        metavar="PHOTO",
        help="Photos with this one's main things, or those in each --box, in the same places.",
        rich_help_panel=_PANEL,
    ),
]
Boxes = Annotated[
    list[str] | None,
    typer.Option(
        "--box", metavar="X0,Y0,X1,Y1", help="A part of that photo, in pixels.", rich_help_panel=_PANEL
    ),
]


def query_builder(
    text: str | None,
    things: Sequence[str] | None,
    like: str | None,
    arrangement: str | None,
    boxes: Sequence[str],
) -> Callable[["Engine"], Query | None]:
    """Check the options, and return a function that makes their query, or None if they give none.

    Only an example photo needs the engine, so all other mistakes are refused before an index is opened.
    """
    from deixis.query.language.sketch import sketch
    from deixis.query.parse import parse

    if sum(way is not None for way in (text, things, like, arrangement)) > 1:
        raise UsageError(
            'give one of a query such as "a dog left of a bicycle", --sketch, --like and --arrangement'
        )
    check_phrases(len(boxes))
    regions = list(map(_box, boxes))
    if arrangement is not None:
        return lambda engine: engine.arrangement(arrangement, regions or None)
    if like is not None:
        if len(regions) > 1:
            raise UsageError("--like takes one --box; --arrangement takes several")
        return lambda engine: engine.like(like, *regions)
    if regions:
        raise UsageError("--box goes with --like or --arrangement")
    query = sketch(map(_labelled_box, things)) if things else None if text is None else parse(text)
    return lambda _: query


def _labelled_box(text: str) -> tuple[str, Box]:
    label, equals, box = text.rpartition("=")
    if not equals:
        raise UsageError(f"--sketch takes a label and a box, as in dog=0,0.5,0.4,1, not {text!r}")
    return label, _box(box)


def _box(text: str) -> Box:
    """Return the box in a text. Brackets are allowed, so that a box can be pasted from a hit."""
    try:
        x0, y0, x1, y1 = box = tuple(map(float, text.strip("[]() ").split(",")))
        if all(map(isfinite, box)) and x0 < x1 and y0 < y1:
            return x0, y0, x1, y1
    except ValueError:
        pass
    raise UsageError(f"a box is four numbers x0,y0,x1,y1 with x0 < x1 and y0 < y1, not {text!r}")
