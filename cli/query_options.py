"""The four ways to give a query: in words, by a sketch, and by an example photo's look or layout."""

from collections.abc import Callable, Sequence
from itertools import zip_longest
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
    list[str] | None,
    typer.Option(
        metavar="PHOTO",
        help="Photos like this one, a VIDEO#t=SECONDS, or its --box. It may be repeated, and join a query.",
        rich_help_panel=_PANEL,
    ),
]
Unlike = Annotated[
    list[str] | None,
    typer.Option(
        metavar="PHOTO",
        help="Photos unlike this one, or its --unlike-box. It may be repeated, and joins --like or a query.",
        rich_help_panel=_PANEL,
    ),
]
UnlikeBoxes = Annotated[
    list[str] | None,
    typer.Option(
        "--unlike-box",
        metavar="X0,Y0,X1,Y1",
        help="A part of each --unlike, in order.",
        rich_help_panel=_PANEL,
    ),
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
        "--box",
        metavar="X0,Y0,X1,Y1",
        help="A part of the --arrangement photo, or of each --like in order, in pixels.",
        rich_help_panel=_PANEL,
    ),
]


def query_builder(
    text: str | None,
    things: Sequence[str] | None,
    like: Sequence[str],
    arrangement: str | None,
    boxes: Sequence[str],
    unlike: Sequence[str] = (),
    unlike_boxes: Sequence[str] = (),
) -> Callable[["Engine"], Query | None]:
    """Check the options, and return a function that makes their query, or None if they give none.

    Only an example photo needs the engine, so all other mistakes are refused before an index is opened.
    """
    from deixis.query.language.sketch import sketch
    from deixis.query.parse import parse
    from deixis.query.teaching.marks import Mark

    if sum([text is not None or bool(like or unlike), things is not None, arrangement is not None]) > 1:
        raise UsageError(
            'give one of a query such as "a dog left of a bicycle", --sketch, --like and --arrangement'
        )
    check_phrases(len(boxes))
    regions = list(map(_box, boxes))
    wrong = _paired(unlike, list(map(_box, unlike_boxes)), "--unlike takes one --unlike-box")
    if arrangement is not None:
        return lambda engine: engine.arrangement(arrangement, regions or None)
    if regions and not like:
        raise UsageError("--box goes with --like or --arrangement")
    if like or unlike:
        marks = [Mark(*each, place="--like") for each in _paired(like, regions, "--like takes one --box")]
        marks += [Mark(*each, right=False, place="--unlike") for each in wrong]
        words = None if text is None else parse(text)
        return lambda engine: engine.learn(marks, words)
    query = sketch(map(_labelled_box, things)) if things else None if text is None else parse(text)
    return lambda engine: query and engine.read(query)


def _paired(photos: Sequence[str], boxes: Sequence[Box], rule: str) -> list[tuple[str, Box | None]]:
    """Return each photo with its box, or all of them with none."""
    if boxes and len(boxes) != len(photos):
        raise UsageError(f"{rule}: give one for each photo, in the same order, or none at all")
    return list(zip_longest(photos, boxes))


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
