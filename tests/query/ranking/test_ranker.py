"""What each model decides, on real photos with the shipped heads."""

from pathlib import Path

import numpy as np
import pytest

from deixis.models.packing import set_cells
from deixis.models.record import CELL_PART, GRID
from deixis.models.regions import Regions
from deixis.query.engine import Engine
from deixis.query.parse import parse
from deixis.query.ranking.ranker import Ranker


@pytest.fixture(scope="module")
def engine(photo_index):
    return Engine(photo_index)


@pytest.fixture
def record(engine, photos):
    [store] = engine.stores
    return lambda name: store.records([store.number_of_path(photos / name)])


def logit(ranker, text, records):
    return ranker.score(ranker.encode(parse(text)), Regions(records)).logits[0]


def names(hits):
    return [Path(hit.path).name for hit in hits]


def test_the_cells_bind_colours_to_their_things(engine, record):
    true, swapped = "an orange suit and a black helmet", "a black suit and an orange helmet"
    assert names(engine.search(true)) == ["astronaut.png"] and engine.search(swapped) == []
    photo, without_cells = record("astronaut.png"), record("astronaut.png")
    set_cells(without_cells, np.zeros(1, CELL_PART))
    assert logit(engine.ranker, true, photo) > 2 + logit(engine.ranker, true, without_cells)


def test_the_cells_place_stuff(engine, photos):
    [(best, top), (_, bottom)] = engine.describe(
        photos / "camera.png", ["sky at the bottom", "sky at the top"]
    )
    assert best == "sky at the top" and top > 5 * bottom
    [hit, *_] = engine.search("a man on grass")
    _, y0, _, y1 = hit.matches[1].box
    assert hit.path.endswith(("camera.png", "camera_mirrored.png")) and y0 > 170 and y1 > 480


def test_prn_finds_what_its_linear_stand_in_misses(engine, record):
    heads, photo = engine.ranker.heads, record("camera.png")
    by_rule = heads.with_model(
        "prn", {name: part for name, part in heads.parts("prn").items() if name != "instances"}
    )
    cutoff = np.log(engine.ranker.fusion.cutoff / (1 - engine.ranker.fusion.cutoff))
    without = logit(Ranker(by_rule, engine.ranker.text), "a man on grass", photo)
    assert logit(engine.ranker, "a man on grass", photo) > cutoff > without


@pytest.mark.parametrize("text", ["a monkey", "a tiger", "a violin", "asdfgh", "a blorvik next to a cup"])
def test_a_word_that_its_rivals_beat_finds_nothing(engine, text):
    assert engine.search(text) == []


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("a man behind a camera", "we need a photo of a man who is behind a camera for the cover"),
        ("a cup on a saucer", "a cup sitting on a saucer"),
        ("a red motorcycle", "a red motorcylce"),
        ("a cup of coffee on a table", "una taza de café sobre una mesa"),
    ],
)
def test_wordings_of_one_query_find_the_same_photos(engine, one, other):
    assert set(names(engine.search(one))) == set(names(engine.search(other))) != set()


@pytest.mark.parametrize(("verb", "noun"), [("smiling", "woman"), ("standing", "man")])
def test_a_verb_counts_before_its_noun_and_after_it(engine, verb, noun):
    [before], [after], [bare] = (
        engine.search(text, 1, 0) for text in (f"{verb} {noun}", f"{noun} {verb}", noun)
    )
    assert before.score == pytest.approx(after.score, abs=0.1)
    assert bare.shares["fragments"] not in (before.shares["fragments"], after.shares["fragments"])


def test_the_fragments_add_up_to_their_share(engine):
    [hit] = engine.search(
        "a smiling woman in an orange suit holding a helmet", k=1, min_score=0, explain=True
    )
    assert {"prn", "fragments"} < hit.shares.keys() and "counts" not in hit.shares
    assert sum(each.score for each in hit.fragments) == pytest.approx(hit.shares["fragments"], abs=1e-2)
    assert {box for each in hit.fragments for box in each.boxes} == {match.box for match in hit.matches}


def test_empty_space_is_where_the_photo_is_plain(engine, record):
    photo = record("rocket.jpg")
    photo["cell_detail"] = np.tile(np.where(np.arange(GRID) < GRID // 2, 100, 2), GRID)
    left, right = (
        logit(engine.ranker, f"a rocket with space for text on the {side}", photo)
        for side in ("left", "right")
    )
    assert right > left + 3


def test_the_frames_shape_and_a_close_up_count(engine, record):
    assert names(engine.search("a horizontal photo of a cat")) == ["chelsea.png"]
    assert engine.search("a vertical photo of a cat") == []
    losses = [
        logit(engine.ranker, f"a {thing}", record(photo))
        - logit(engine.ranker, f"close-up of a {thing}", record(photo))
        for thing, photo in [("cat", "chelsea.png"), ("camera", "camera.png")]
    ]
    assert losses[0] < 0.5 and losses[1] > 2
