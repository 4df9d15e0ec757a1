"""Names, places, dates and words in a search, on the features of real photos."""

import json

import numpy as np
import pytest

from deixis.indexer.metadata.fields import Metadata, NamedRegion
from deixis.indexer.store.edit import FileResult
from deixis.indexer.store.filters import Filters
from deixis.indexer.store.layout import digest
from deixis.indexer.store.reader import Store
from deixis.indexer.store.writer import Writer
from deixis.models.odds import sigmoid
from deixis.query.engine import Engine
from deixis.query.language.sketch import sketch
from deixis.query.teaching.marks import Mark

FACE, CORNER = (0.34, 0.13, 0.54, 0.36), (0.8, 0.1, 0.95, 0.3)  # the astronaut's, and to the right of it


def faces(**boxes):
    regions = tuple(NamedRegion(f"{name} Silva", box) for name, box in boxes.items())
    return {"people": tuple(region.name for region in regions), "regions": regions}


PHOTOS = {
    "/a/1": ("astronaut.png", Metadata(**faces(Maria=FACE, John=CORNER), town="Lisbon", taken="2019-06-01")),
    "/a/2": ("astronaut.png", Metadata(**faces(John=FACE, Maria=CORNER), town="Porto", taken="2019-07-01")),
    "/a/3": ("astronaut.png", Metadata()),
    "/a/4": ("rocket.jpg", Metadata(people=("Maria Silva",), camera="Canon EOS R5")),
    "/a/5": ("chelsea.png", Metadata(taken="2023-01-01")),
    "/Lisbon/6": ("chelsea.png", Metadata(taken="2022-12-31T23:59:59")),
    "/cat/7": ("rocket.jpg", Metadata(people=("Cup",), caption="Launch at Vandenberg")),
    "/a/8": ("coffee.png", Metadata()),
}


def write(folder, source, photos):
    store = Store.open(source)
    numbers = {p.path.rpartition("/")[2]: n for n, p in enumerate(store.photos(store.numbers()))}
    with Writer.open(folder, store.backbones, store.heads_version) as writer:
        writer.commit(
            FileResult(path, digest(path.encode()), store.records([numbers[name]]).tobytes(), metadata=tags)
            for path, (name, tags) in photos.items()
        )
    return folder


@pytest.fixture(scope="module")
def index(photo_index, tmp_path_factory):
    return write(tmp_path_factory.mktemp("tagged"), photo_index, PHOTOS)


@pytest.fixture(scope="module")
def engine(index):
    with Engine(index) as engine:
        yield engine


def found(hits):
    return "".join(sorted(hit.path[-1] for hit in hits))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Maria", "124"),
        ("Maria Silva and John", "12"),
        ("Maria without John", "4"),
        ("Maria left of John", "1"),
        ("Maria right of John", "2"),
        ("John on the right", "1"),
        ("Maria left of John, Lisbon, 2019", "1"),
        ("Maria left of John, Porto", ""),
        ("an astronaut without Maria", "3"),
        ("Maria or a cat", "12456"),
        ("Lisbon", "16"),
        ("Lisbon, square crop", "1"),
        ("Canon EOS R5", "4"),
        ("a cat in 2023", "5"),
        ("a cat before 2023", "6"),
        ("Maria in June 2019", "1"),
        ("cup", "78"),
        ("cat", "567"),
        ("vandenberg", "7"),
    ],
)
def test_searches(engine, text, expected):
    hits = engine.search(text)
    assert found(hits) == expected
    assert found(engine.search(text, sort="newest")) == found(hits)
    assert found(engine.search_all(text)) == found(hits)
    assert next(engine.search_many([text])) == hits
    for hit in hits:
        assert sigmoid(sum(hit.shares.values())) == pytest.approx(hit.score, abs=1e-3)


def test_a_folder_comes_after_the_photos_that_show_the_thing(engine):
    assert engine.search("a cat")[-1].path == "/cat/7"


@pytest.mark.parametrize("text", ["a cat on the left", "a cat above a cup", "a rocket without a cat"])
def test_tags_leave_a_spatial_query_as_it_is(engine, photo_index, tmp_path, text):
    bare = write(
        tmp_path, photo_index, {f"/a/{path[-1]}": (name, None) for path, (name, _) in PHOTOS.items()}
    )
    with Engine(bare) as untagged:
        tagged, plain = ([(h.path[-1], h.score) for h in e.search(text, 8, 0)] for e in (engine, untagged))
    assert tagged == plain


def test_a_hit_shows_the_tagged_region_and_no_guess(engine):
    hits = {hit.path: hit for hit in engine.search("Maria")}
    [match] = hits["/a/1"].matches
    assert match.phrase == "Maria" and np.allclose(match.box, np.multiply(FACE, 512), atol=1)
    assert not hits["/a/4"].matches


def test_a_face_stands_for_the_body_in_an_action(engine):
    [person] = engine.search("a person wearing a spacesuit", 1, 0, Filters(place="Lisbon", person="John"))
    named = {hit.path: hit for hit in engine.search("Maria wearing a spacesuit", 8, 0)}
    assert named["/a/1"].relations[0].score > 0.8 * person.relations[0].score
    assert named["/a/1"].score > named["/a/2"].score
    assert np.allclose(named["/a/1"].matches[0].box, np.multiply(FACE, 512), atol=1)


def test_a_name_may_label_a_sketch_or_join_an_example(engine, photos):
    assert engine.search(sketch([("Maria", (0.05, 0.03, 0.72, 1))]))[0].path == "/a/1"
    assert engine.search(sketch([("John", (0.05, 0.03, 0.72, 1))]))[0].path == "/a/2"
    hits = engine.search(engine.learn([Mark(photos / "rocket.jpg")], "Maria"))
    assert (found(hits), hits[0].path) == ("124", "/a/4")


def test_filters_and_several_indexes_apply(index, photo_index):
    with Engine([photo_index, index]) as both:
        assert found(both.search("Maria", min_score=0)) == "124"
        assert found(both.search("Maria", filters=Filters(place="Porto"))) == "2"


def test_the_commands_show_the_reading(deixis, index):
    text = "Maria left of John, Lisbon, 2020"
    reading = json.loads(deixis("parse", text, "--index", index, "--format", "json").stdout)
    assert [tag["kind"] for tag in reading["tags"]] == ["person", "person", "place", "date"]
    said = deixis("search", text, "--index", index).stderr
    assert "Person: Maria Silva\n" in said and "Place: Lisbon\nDate: 2020\n" in said
    assert "No photo that was searched matches all of: person Maria Silva," in said
