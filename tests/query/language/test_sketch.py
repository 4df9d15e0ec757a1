"""Sketches as query graphs, and the photos that they find."""

from math import nan
from pathlib import Path

import pytest

from deixis.errors import UsageError
from deixis.query.engine import Engine
from deixis.query.language.sketch import sketch

LEFT, RIGHT = (0, 0.5, 0.4, 1), (0.6, 0.5, 1, 1)


def test_each_box_is_one_phrase():
    query = sketch([("Two red cars", LEFT), (" a cat or a dog ", RIGHT), ("a cat or a dog", [0, 0, 1, 1])])
    assert [(phrase.names, phrase.box, phrase.count) for phrase in query.phrases] == [
        (("red car",), LEFT, None),
        (("cat", "dog"), RIGHT, None),
        (("cat", "dog"), (0, 0, 1, 1), None),
    ]


@pytest.mark.parametrize(
    ("things", "cause"),
    [
        ([], "empty"),
        ([(" ?", LEFT)], "needs a label"),
        ([("no dogs", LEFT)], "cannot hold"),
        ([("dog", (10, 20, 200, 300))], "fractions"),
        ([("dog", (0.5, 0, 0.5, 1))], "fractions"),
        ([("dog", (0, 0, nan, 1))], "fractions"),
        ([("dog", (0, 0, 1))], "fractions"),
        ([("dog", LEFT)] * 25, "limit is 24"),
        ([("dog " * 300, LEFT)], "limit is 1,000"),
    ],
)
def test_a_bad_sketch_is_refused(things, cause):
    with pytest.raises(UsageError, match=cause):
        sketch(things)


def test_a_mirrored_sketch_finds_the_mirrored_photo(photo_index):
    engine = Engine(photo_index)
    things = [("man", (0, 0.1, 0.6, 1)), ("tripod", (0.45, 0.4, 0.8, 1))]
    mirrored = [(label, (1 - x1, y0, 1 - x0, y1)) for label, (x0, y0, x1, y1) in things]
    found = [Path(engine.search(sketch(drawn), 1, 0)[0].path).name for drawn in (things, mirrored)]
    assert found == ["camera.png", "camera_mirrored.png"]
