"""A video is one hit, at its best moment, however many moments it has."""

import json
from dataclasses import replace

import pytest
from pyarrow.parquet import read_table

from deixis.cli.server.schema import Search
from deixis.cli.server.search_routes import _obeying_marks
from deixis.errors import UsageError
from deixis.indexer.ann import segments
from deixis.indexer.metadata.fields import Metadata
from deixis.indexer.sources.frames import split_time
from deixis.indexer.store.edit import FileResult, MomentResult, SpanResult
from deixis.indexer.store.filters import Filters
from deixis.indexer.store.layout import digest
from deixis.indexer.store.reader import Store
from deixis.indexer.store.videos import Span
from deixis.indexer.store.writer import Writer
from deixis.indexer.upkeep.backup import backup
from deixis.indexer.upkeep.export import export
from deixis.query.duplicates.report import find_duplicates
from deixis.query.engine import Engine
from deixis.query.lists.partial_answers import PartialSearch, best_of
from deixis.query.options import HitOptions
from deixis.query.retrieval.moments import MAX_MOMENTS
from deixis.query.teaching.teacher import teach
from deixis.workers.batch import batch

CAT, ROCKET, COFFEE = "chelsea.png", "rocket.jpg", "coffee.png"
LONG = 2_500  # moments, which is more than a search reads


def write(folder, source, videos, photos=()):
    """Make an index from the records of `source`. A video is (path, year, a photo's name for each second)."""
    store = Store.open(source)
    names = (photo.path.rpartition("/")[2] for photo in store.photos(store.numbers()))
    records = {
        name: record.tobytes() for name, record in zip(names, store.records(store.numbers()), strict=True)
    }
    with Writer.open(folder, store.backbones, store.heads_version) as writer:
        for path, year, shown in videos:
            content = digest(f"{year} {shown}".encode())
            moments = [MomentResult(time, records[name], digest(b"")) for time, name in enumerate(shown)]
            half, metadata = (
                len(moments) // 2,
                Metadata(taken=f"{year}-01-01", town=f"Town{'abcdefghij'[year % 10]}"),
            )
            parts = ((Span(half, len(shown)), moments[half:]), (Span(0, half), moments[:half]))
            writer.commit(SpanResult(content, len(shown), *part) for part in parts)
            writer.commit([FileResult(path, content, metadata=metadata, is_video=True)])
        writer.commit(FileResult(path, digest(path.encode()), records[name]) for path, name in photos)
        segments.publish(writer.store)
    return folder


@pytest.fixture(scope="module")
def mixed(photo_index, tmp_path_factory):
    videos = [
        ("/v/home.mp4", 2001, [ROCKET, CAT, COFFEE, CAT]),
        ("/v/copy.mp4", 2001, [ROCKET, CAT, COFFEE, CAT]),
        ("/v/launch.mp4", 2003, [COFFEE, ROCKET]),
        ("/v/pet.mp4", 2002, [COFFEE, ROCKET, CAT]),
    ]
    return write(tmp_path_factory.mktemp("mixed"), photo_index, videos, [("/p/cat.jpg", CAT)])


@pytest.fixture(scope="module")
def engine(mixed):
    with Engine(mixed) as engine:
        yield engine


def times(hits):
    """By path, the times of a video's matching moments. A photo has None."""
    found = {
        hit.path: hit.time and sorted([hit.time, *(moment.time for moment in hit.moments)]) for hit in hits
    }
    assert len(found) == len(hits)
    return found


CATS = {"/v/copy.mp4": [1, 3], "/v/pet.mp4": [2], "/p/cat.jpg": None}


@pytest.mark.parametrize(
    "options", [{}, {"sort": "newest"}, {"stack": True}, {"sort": "oldest", "stack": True}]
)
def test_each_way_of_searching_gives_a_video_once_with_its_matching_moments(engine, options):
    assert times(engine.search("a cat", **options)) == CATS
    assert times(engine.answer("a cat", **options).hits) == CATS
    assert times(list(engine.search_all("a cat", **options))) == CATS


def test_a_hit_is_its_best_moment_and_scores_as_a_photo_of_it_does(engine):
    for hits in (engine.search("a cat", min_score=0), engine.search_all("a cat", min_score=0, sort="oldest")):
        by_path = {hit.path: hit for hit in hits}
        photo, video = by_path["/p/cat.jpg"], by_path["/v/pet.mp4"]
        assert (video.time, video.duration, video.captured) == (2, 3, "2002-01-01")
        assert (
            video.score == pytest.approx(photo.score, abs=1e-3)
            and video.matches[0].box == photo.matches[0].box
        )
        assert [moment.time for moment in video.moments] == [0, 1]
        assert len({video.id, photo.id, *(moment.id for moment in video.moments)}) == 4
        assert (photo.time, photo.duration, photo.moments) == (None, None, ())


def test_filters_tags_and_dates_hold_for_every_moment(engine):
    assert times(engine.search("a cat", filters=Filters(media="photos"))).keys() == {"/p/cat.jpg"}
    for query, filters in [
        ("a cat", Filters(place="Townc")),
        ("a cat in 2002", None),
        ("a cat in Townc", None),
    ]:
        assert times(engine.search(query, filters=filters)) == {"/v/pet.mp4": [2]}
    for listed in (engine.search(), list(engine.search_all())):
        assert [(hit.path, hit.time) for hit in listed] == [
            *(("/v/launch.mp4", 0), ("/v/pet.mp4", 0), ("/v/copy.mp4", 0), ("/p/cat.jpg", None))
        ]


def test_a_word_in_a_videos_name_does_not_make_every_moment_match(photo_index, tmp_path):
    with Engine(write(tmp_path, photo_index, [("/cat.mp4", 2001, [ROCKET, CAT, COFFEE, CAT])])) as engine:
        for hits in (engine.search("a cat"), engine.answer("a cat").hits, list(engine.search_all("a cat"))):
            assert "metadata" in hits[0].shares and times(hits) == {"/cat.mp4": [1, 3]}


def test_long_videos_crowd_nothing_out(photo_index, tmp_path):
    videos = [("/long.mp4", 2001, [CAT] * LONG), ("/short.mp4", 2002, [COFFEE] * 2)]
    photos = [(f"/{number}.jpg", ROCKET) for number in range(5)]
    with Engine(write(tmp_path, photo_index, videos, photos)) as engine:
        hits = engine.search("a cat", 7, 0)
        assert (hits[0].path, len(times(hits)), len(hits[0].moments)) == ("/long.mp4", 7, MAX_MOMENTS)
        assert [hit.score for hit in hits] == sorted((hit.score for hit in hits), reverse=True)
        assert not engine.answer("a cat", 1).more


def test_two_indexes_or_shards_that_hold_a_video_give_it_once(engine, mixed, tmp_path):
    with Engine([mixed, backup(mixed, tmp_path / "copy").folder]) as both:
        assert times(both.search("a cat")) == CATS
    part = PartialSearch(engine, {engine.stores[0]: 0}).search(
        engine.read("a cat"), 9, None, None, HitOptions()
    )
    at_other_moments = [placed._replace(hit=replace(placed.hit, id="other")) for placed in part]
    assert times([placed.hit for placed in best_of([part, at_other_moments], 9)]) == CATS


def test_only_exact_copies_of_a_video_are_duplicates_and_only_photos_are_annotated(engine):
    assert [group.paths for group in find_duplicates(engine, None)] == [("/v/copy.mp4", "/v/home.mp4")]
    assert [photo.path for photo in engine.instances("cat")] == ["/p/cat.jpg"]
    with pytest.raises(UsageError, match="only photos"):
        engine.instances("cat", filters=Filters(media="videos"))


def test_a_moment_is_an_example_by_its_time(engine, mixed, tmp_path):
    photos = Filters(media="photos")
    cat, rocket = (
        engine.search(engine.like(f"/v/pet.mp4#t={time}"), filters=photos) for time in ("0:02.0", 1)
    )
    assert cat[0].score > rocket[0].score
    for name, message in [("/v/pet.mp4", "give a time"), ("/v/pet.mp4#t=soon", "in seconds")]:
        with pytest.raises(UsageError, match=message):
            engine.like(name)
    (marks := tmp_path / "marks.csv").write_text(
        "path,time,right\n/v/pet.mp4,2,yes\n/v/pet.mp4,1,no\n/p/cat.jpg,,yes\n"
    )
    with Engine(copy := backup(mixed, tmp_path / "copy").folder) as taught:
        teach("zorb", marks, copy)
        assert times(taught.search("a zorb", 3)) == CATS


@pytest.mark.parametrize(
    "name", ["a.mp4#t=2.5.jpg", "a.mp4#t=2.MOV", "a.mp4#t=2/b.cr2", "a.mp4#t=3", "a#t=2"]
)
def test_a_files_own_name_may_hold_a_time(name, tmp_path):
    (tmp_path / "a.mp4#t=3").touch()
    assert split_time(f"{tmp_path}/{name}") == (f"{tmp_path}/{name}", None)
    assert split_time(f"{tmp_path}/{name}.mp4#t=1:15.5") == (f"{tmp_path}/{name}.mp4", 75.5)


def test_a_time_may_have_a_decimal_comma_unless_that_could_mark_thousands():
    assert [split_time(f"a.mp4#t={time}")[1] for time in ("12,5", "0,125", "1:15,250")] == [
        12.5,
        0.125,
        75.25,
    ]
    for time in ("1,075", "n/a"):
        with pytest.raises(UsageError, match="in seconds"):
            split_time(f"a.mp4#t={time}")


def test_a_mark_on_one_moment_holds_for_its_video(engine):
    hits = engine.search("a cat", filters=Filters(media="videos"), min_score=0)
    other_moment = [{"photo": hits[0].moments[0].id}]
    ordered = _obeying_marks(hits, Search(query="a cat", unlike=other_moment), engine.stores)
    assert [hit.id for hit in ordered] == [hit.id for hit in (*hits[1:], hits[0])]


def test_tables_gain_the_time(mixed, tmp_path):
    (tmp_path / "queries.txt").write_text("a cat\n")
    for name in ("hits.parquet", "hits.jsonl"):
        batch(tmp_path / "queries.txt", tmp_path / name, mixed)
    rows = read_table(tmp_path / "hits.parquet").to_pylist()
    lines = list(map(json.loads, (tmp_path / "hits.jsonl").read_text().splitlines()))
    assert [(row["time"], row["moments"]) for row in rows] == [(row["time"], row["moments"]) for row in lines]
    assert {row["path"]: len(row["moments"]) for row in rows if row["time"]} == {
        "/v/copy.mp4": 1,
        "/v/pet.mp4": 0,
    }

    assert export([mixed], tmp_path / "all.parquet", vectors=False) == 10
    exported = read_table(tmp_path / "all.parquet").to_pylist()
    assert sorted((row["time"], row["town"]) for row in exported if "pet" in row["path"]) == [
        (time, "Townc") for time in (0, 1, 2)
    ]
