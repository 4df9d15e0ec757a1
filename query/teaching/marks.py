"""Marks, which say that a photo does or does not show a thing, and the file in which users list them."""

import json
import math
import os
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from deixis.errors import DeixisError, UsageError
from deixis.indexer.video.formats import is_video
from deixis.models.record import RECORD, Records
from deixis.query.graph import Box
from deixis.query.lists.row_reader import Row, read_rows
from deixis.query.retrieval.photo_features import PhotoRef

MAX_MARKS = 2_000  # of one word

EXAMPLE = np.dtype([("record", RECORD), ("box", "<f4", 4), ("right", "?")])
"""A mark with its photo's features, and no path. The box is in fractions of the frame, or all zeros."""

_CORNERS = ("x0", "y0", "x1", "y1")
_ANSWERS: dict[str, bool] = dict.fromkeys(("true", "yes", "y", "1", "1.0", "right"), True)
_ANSWERS |= dict.fromkeys(("false", "no", "n", "0", "0.0", "wrong"), False)
_ROUNDING = 1.5  # pixels by which a box may overstep its photo
_MAX_REPORTED = 20


@dataclass(frozen=True)
class Mark:
    """Says that a photo shows the thing, or with `right=False` that it does not.

    With a `box`, in pixels of the upright photo, it says so of that part alone.
    """

    photo: PhotoRef
    box: Box | None = None
    right: bool = True
    place: str = field(default="", compare=False, repr=False)  # where it was written: "marks.csv, line 7"


def read_marks(path: str, encoding: str | None, is_photo: Callable[[str], bool]) -> Iterator[Mark | str]:
    """Yield each row's mark, or else what is wrong with the row.

    A video's row names its moment by a `time`.
    A relative path is taken from the working folder, or from the file's if only that one `is_photo`.
    """
    for row in read_rows(path, "path", "photo", "file", encoding=encoding):
        try:
            photo = row.text("path").strip()
            beside = os.path.join(os.path.dirname(path), photo)  # noqa: PTH118, PTH120 (it may be in s3://)
            photo = beside if not is_photo(photo) and is_photo(beside) else photo
            if row.fields.get("time") not in (None, "") and is_video(photo):
                photo += f"#t={str(row.fields['time']).strip()}"
            yield Mark(photo, _box(row), _right(row), row.place)
        except DeixisError as error:
            yield str(row.error(error))


def examples_of(marks: Iterable[Mark | str], features: Callable[[PhotoRef], Records]) -> Records:
    """Return the marks as an array of `EXAMPLE`, without repeats. Raise one error that lists the bad ones."""
    marks = [mark for _, mark in zip(range(MAX_MARKS + 1), marks, strict=False)]
    check_mark_count(len(marks))
    examples, places, problems = np.zeros(0, EXAMPLE), list[str](), list[str]()
    for number, mark in enumerate(marks, 1):
        if isinstance(mark, str):
            problems.append(mark)
            continue
        place = mark.place or f"example {number}"
        try:
            example = _example(mark, features(mark.photo)[0])
        except DeixisError as error:
            problems.append(f"{place}: {error}")
            continue
        overruled = overruled_by(examples, example)
        if len(opposed := np.flatnonzero(overruled & (examples["right"] != mark.right))):
            problems.append(f"{place}: it says the opposite of {places[opposed[0]]}")
        elif not overruled.any():
            examples.resize(len(examples) + 1, refcheck=False)
            examples[-1] = example
            places.append(place)
    if problems:
        more = [f"... and {len(problems) - _MAX_REPORTED:,} more"] * (len(problems) > _MAX_REPORTED)
        raise UsageError("\n".join(["nothing was learned:", *problems[:_MAX_REPORTED], *more]))
    return examples


def overruled_by(examples: Records, later: np.void) -> NDArray[np.bool_]:
    """Return which examples a later one repeats or contradicts."""
    same_photo = (examples["record"]["boxes"] == later["record"]["boxes"]).all((1, 2))
    same_box = (np.abs(examples["box"] - later["box"]) < 0.01).all(1)
    # A photo that is wrong as a whole can hold no right box.
    denies = ~examples["right"] & ~examples["box"].any(1) & later["right"]
    is_denied = examples["right"] & (not later["right"] and not later["box"].any())
    return same_photo & (same_box | denies | is_denied)


def check_mark_count(count: int) -> None:
    if count > MAX_MARKS:
        raise UsageError(f"there are too many examples; the limit is {MAX_MARKS:,} for one word")


def _example(mark: Mark, record: np.void) -> np.void:
    width, height = record["size"].tolist()
    box = np.zeros(4)
    if mark.box is not None:
        if len(mark.box) != 4 or not (mark.box[0] < mark.box[2] and mark.box[1] < mark.box[3]):
            raise UsageError(f"a box is x0, y0, x1, y1 with x0 < x1 and y0 < y1, not {list(mark.box)}")
        box, frame = np.array(mark.box, float), np.array([width, height] * 2)
        if (box < -_ROUNDING).any() or (box > frame + _ROUNDING).any():
            raise UsageError(f"the box {list(mark.box)} lies outside its photo of {width} × {height} pixels")
        if box.max() <= 1:
            raise UsageError(f"the box {list(mark.box)} must be in pixels, not in fractions of the frame")
        box = (box / frame).clip(0, 1)
    return np.array([(record, box, mark.right)], EXAMPLE)[0]


def _box(row: Row) -> Box | None:
    """Return a row's box, which is a list, the text of one, or four columns."""
    given = row.fields.get("box", row.fields.get("bbox"))
    if "box" not in row.fields and not row.fields.keys().isdisjoint(("bbox", "xmin", "left", "x", "boxes")):
        raise row.error('the box must be named "box", and be x0, y0, x1, y1')
    if given in (None, ""):
        given = [row.fields[name] for name in _CORNERS if row.fields.get(name) not in (None, "")]
    parts = re.findall(r"[^\s,;\[\]()]+", given) if isinstance(given, str) else given
    if parts == []:
        return None
    try:
        x0, y0, x1, y1 = box = tuple(map(float, parts))
        if all(map(math.isfinite, box)):
            return x0, y0, x1, y1
    except (TypeError, ValueError):
        pass
    raise row.error(f'"box" must be four numbers x0, y0, x1, y1, not {json.dumps(given, default=str)[:60]}')


def _right(row: Row) -> bool:
    """Return a row's answer. It may be left out only where no other field could have been meant for it."""
    if row.fields.keys() <= {"path", "photo", "file", "id", "time", "box", *_CORNERS}:
        return True
    given = str(row.value("right")).strip()
    if given.lower() not in _ANSWERS:
        raise row.error(f'"right" must be true or false, not {given[:40]!r}')
    return _ANSWERS[given.lower()]
