"""Videos go through the indexing job in spans, and follow their files as photos do."""

import json
import os
import shutil
from contextlib import closing, suppress
from itertools import cycle

import numpy as np
import pytest
import standins
from PIL import Image
from PIL.ExifTags import Base
from servers import s3_client
from standins import StandIn, index, put_photo
from videofiles import film, live_photo, scene, sound_only

from deixis.hardware import core_count
from deixis.indexer.sources import locations
from deixis.indexer.store.edit import Edit
from deixis.indexer.store.filters import Filters
from deixis.indexer.store.layout import ID
from deixis.indexer.store.reader import Store
from deixis.indexer.store.videos import Span
from deixis.indexer.store.writer import Writer
from deixis.indexer.upkeep.audit import Audit, audit
from deixis.indexer.upkeep.overview import overview
from deixis.indexer.video import formats
from deixis.indexer.video.live_photos import IDENTIFIER_KEY
from deixis.workers.check import check
from deixis.workers.indexing import compute, video_dispatch
from deixis.workers.indexing.job import forecast
from deixis.workers.indexing.photo_worker import ModelConfig, PhotoWorker
from deixis.workers.indexing.summary import VIDEO_STAGE
from deixis.workers.indexing.watching import watch

SOUND = Audit([], [])


def put_film(path, seeds, size=(160, 120), **options):
    """A video with a shot of two seconds for each seed."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(film([scene(seed, size) for seed in seeds], 2, path.suffix[1:].lower(), **options))
    return path


def shots_found(folder, filters=None):
    """By file name, the shot that each searchable moment lies in. A photo has None."""
    store, found = Store.open(folder), {}
    for photo in store.photos(np.flatnonzero(store.matching(filters))):
        for path in photo.paths:
            found.setdefault(path.rpartition("/")[2], []).append(photo.time and photo.time // 2)
    return {name: sorted(shots) for name, shots in found.items()}


@pytest.fixture
def root(tmp_path):
    return tmp_path / "archive"


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "index"


@pytest.fixture(autouse=True)
def short_spans(monkeypatch):
    monkeypatch.setattr(video_dispatch, "SPAN_SECONDS", 4)


def test_a_video_follows_its_file_through_copies_renames_changes_and_pruning(root, folder):
    put_photo(root / "photo.png", 0)
    shutil.copy(put_film(root / "a.mp4", range(5)), root / "copy.mp4")
    assert (forecast(root, folder).to_read, forecast(root, folder).videos_to_read) == (3, 2)
    first = index(root, folder)
    assert (first.added, first.reused, first.videos_added, first.moments_added) == (2, 1, 1, 5)
    assert (first.photos, first.videos) == (1, 1)
    assert shots_found(folder) == {"photo.png": [None], "a.mp4": [0, 1, 2, 3, 4], "copy.mp4": [0, 1, 2, 3, 4]}
    assert shots_found(folder, Filters(media="photo")).keys() == {"photo.png"}
    assert shots_found(folder, Filters(media="Videos")).keys() == {"a.mp4", "copy.mp4"}
    status = overview(Store.open(folder))
    assert (status.photos, status.videos, status.files, status.video_files) == (1, 1, 3, 2)

    (root / "a.mp4").rename(root / "b.MOV")
    (root / "copy.mp4").unlink()
    renamed = index(root, folder)
    assert (renamed.added, renamed.reused, renamed.removed, renamed.devices) == (0, 1, 2, [])
    assert shots_found(folder)["b.MOV"] == [0, 1, 2, 3, 4]

    put_film(root / "b.MOV", [7, 8])
    assert index(root, folder).moments_added == 2
    assert shots_found(folder) == {"photo.png": [None], "b.MOV": [0, 1]}
    assert (overview(Store.open(folder)).prunable, audit(Store.open(folder))) == (1, SOUND)
    assert index(root, folder, prune=True).pruned == 1
    assert (len(Store.open(folder).numbers()), audit(Store.open(folder))) == (3, SOUND)


def test_an_interrupted_video_is_not_searchable_and_only_its_other_spans_are_computed(root, folder):
    size = put_film(root / "long.mp4", range(10)).stat().st_size
    shown = []

    def stop_after_two_spans(stage, done, total):
        if stage == VIDEO_STAGE:
            shown.append(done)
            assert total == size
            if Store.open(folder).database.read(lambda tables: tables.count("spans")) >= 2:
                raise KeyboardInterrupt

    with suppress(KeyboardInterrupt):
        index(root, folder, model=StandIn(delay=0.3), progress=stop_after_two_spans, workers=1)
    store = Store.open(folder)
    stored = len(store.numbers())
    assert 4 <= stored < 10
    assert shown == sorted(shown) and 0 < shown[-1] < size
    assert (store.count(), shots_found(folder), overview(store).unfinished_videos) == (0, {}, 1)
    assert audit(store) == SOUND

    resumed = index(root, folder)
    assert (resumed.added, resumed.moments_added) == (1, 10 - stored)
    assert (shots_found(folder), overview(store).unfinished_videos) == ({"long.mp4": [*range(10)]}, 0)


def test_a_video_that_changes_while_it_is_read_is_left_for_the_next_run(root, folder):
    path, later = put_film(root / "a.mp4", range(4)), film([scene(8), scene(9)])

    def overwrite(stage, done, _):
        if stage == VIDEO_STAGE and done and path.read_bytes() != later:
            path.write_bytes(later)

    [failure] = index(root, folder, model=StandIn(delay=0.2), progress=overwrite, workers=1).failures
    assert (failure.reason, shots_found(folder)) == ("it changed while it was being read", {})
    index(root, folder, prune=True)
    assert (shots_found(folder), overview(Store.open(folder)).unfinished_videos) == ({"a.mp4": [0, 1]}, 0)


class ChangingBatch:
    """A model whose batch keeps halving and doubling, as a GPU's does when memory comes and goes."""

    side, sizes = 32, cycle([2, 4])

    @property
    def batch(self):
        return next(self.sizes)


def test_no_moment_is_lost_when_the_models_batch_changes(root):
    path, config = put_film(root / "a.mp4", range(5)), ModelConfig(None, None, lambda *_: ChangingBatch())
    worker, replies = PhotoWorker(config, False, 1), []
    worker.load(trial=False)
    while not replies or not replies[-1].is_last:
        replies.append(worker.decode_span(0, str(path), Span(0, 10)))
    assert [time // 2 for reply in replies for time in reply.times] == [*range(5)]


def test_a_watched_folder_takes_in_a_new_video(root, folder):
    put_photo(root / "photo.png", 0)
    with closing(watch(root, folder, settle=0.1, model=StandIn())) as runs:
        next(runs)
        put_film(root / "new.mp4", range(2))
        next(run for run in runs if run.videos_added or run.failed)
    assert shots_found(folder) == {"photo.png": [None], "new.mp4": [0, 1]}


def test_a_bad_video_costs_only_itself(root, folder):
    whole = put_film(root / "whole.mkv", range(6)).read_bytes()
    (root / "truncated.mkv").write_bytes(whole[: len(whole) // 2])
    (root / "joined.mts").write_bytes(b"".join(film([scene(seed)], 2, "mts") for seed in (1, 2)))
    (root / "black.mp4").write_bytes(film([0 * scene(1)], 6))
    (root / "junk.mov").write_text("something else")
    (root / "sound.mp4").write_bytes(sound_only())
    put_film(root / "hangs.mp4", [1], (32, 2 * standins.HANGS_DECODER))
    put_film(root / "crashes.mp4", range(3), (32, 2 * standins.CRASHES_DECODER))
    summary = index(root, folder, timeout=2)
    reasons = {failure.path.rpartition("/")[2]: failure.reason for failure in summary.failures}
    assert reasons.keys() == {"joined.mts", "black.mp4", "junk.mov", "sound.mp4", "hangs.mp4", "crashes.mp4"}
    assert reasons["joined.mts"].startswith("its clock starts again")
    assert "plain black" in reasons["black.mp4"]
    assert reasons["hangs.mp4"].startswith("decoding it hung")
    assert reasons["crashes.mp4"].startswith("decoding it crashed")
    found = shots_found(folder)
    assert found.keys() == {"whole.mkv", "truncated.mkv"}
    assert found["whole.mkv"] == [*range(6)] and found["truncated.mkv"] in ([0, 1], [0, 1, 2], [0, 1, 2, 3])
    assert index(root, folder).failed_before == 6


def test_every_moment_has_the_date_place_and_sidecars_of_its_video(root, folder):
    tags = {"creation_time": "2021-07-04T10:30:00Z", "location": "+38.7223-009.1393/", "model": "Handycam"}
    put_film(root / "trip.mp4", range(3), tags=tags)
    put_film(root / "other.mp4", [5])
    index(root, folder)
    for filters in (Filters(place="Lisbon"), Filters(camera="handycam", media="videos")):
        assert shots_found(folder, filters) == {"trip.mp4": [0, 1, 2]}
    store = Store.open(folder)
    assert (overview(store).years, overview(store).places["Portugal"]) == ({"2021": 1}, 1)

    takeout = {"photoTakenTime": {"timestamp": "1262347200"}, "people": [{"name": "Maria"}]}
    (root / "other.mp4.json").write_text(json.dumps(takeout))
    keyword = """<x:xmpmeta xmlns:x="adobe:ns:meta/"><r:RDF xmlns:r="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
        <r:Description xmlns:dc="http://purl.org/dc/elements/1.1/"><dc:subject><r:Bag><r:li>tram</r:li></r:Bag>
        </dc:subject></r:Description></r:RDF></x:xmpmeta>"""
    (root / "trip.xmp").write_text(keyword)
    again = index(root, folder)
    assert (again.metadata_read, again.added, again.unsupported) == (2, 0, {})
    assert shots_found(folder, Filters(keyword="tram")) == {"trip.mp4": [0, 1, 2]}
    assert shots_found(folder, Filters(person="maria")).keys() == {"other.mp4"}
    assert overview(store).years == {"2010": 1, "2021": 1}

    put_photo(root / "trip.png", 0)  # whose sidecar that then is
    index(root, folder)
    assert shots_found(folder, Filters(keyword="tram")).keys() == {"trip.png"}


def test_a_live_photos_clip_is_left_to_its_still_and_a_namesake_is_not(root, folder):
    put_film(root / "IMG_2.MOV", [3, 4, 5])
    still, clip = live_photo(scene(1))
    (root / "IMG_1.MOV").write_bytes(clip)
    (root / "IMG_1.JPG").write_bytes(still)
    (root / "IMG_2.JPG").write_bytes(live_photo(scene(2))[0])
    assert index(root, folder).paired == 1
    assert shots_found(folder).keys() == {"IMG_1.JPG", "IMG_2.JPG", "IMG_2.MOV"}
    (root / "IMG_1.JPG").unlink()
    assert index(root, folder).paired == 0
    assert shots_found(folder).keys() == {"IMG_1.MOV", "IMG_2.JPG", "IMG_2.MOV"}


@pytest.mark.parametrize(
    ("seconds", "tags", "taken", "is_paired"),
    [
        (3, {"creation_time": "2024-05-01T10:00:02Z"}, "2024:05:01 15:30:00", True),
        (3, {"creation_time": "2024-05-01T10:01:00Z"}, "2024:05:01 15:30:00", False),
        (3, {"creation_time": "2023-05-01T10:00:00Z"}, "2024:05:01 10:00:00", False),
        (9, {"creation_time": "2024-05-01T10:00:00Z"}, "2024:05:01 10:00:00", False),
        (3, {IDENTIFIER_KEY: "0F3B6C1E-7A52-4D09-9C44-2E8D5B1A6F70"}, "", True),
        (3, {}, "2024:05:01 10:00:00", False),
    ],
)
def test_a_still_with_no_identifier_stands_for_a_short_clip_of_its_time(
    tmp_path, seconds, tags, taken, is_paired
):
    (exif := Image.Exif())[Base.DateTime] = taken
    Image.fromarray(scene(1)).save(tmp_path / "a.jpg", exif=exif)
    (tmp_path / "a.mp4").write_bytes(film([scene(1)], seconds, tags=tags))
    assert forecast(tmp_path, tmp_path / "index").paired == is_paired


def test_videos_are_left_out_of_a_source_until_they_are_asked_for_again(root, folder):
    put_photo(root / "stills.mov" / "photo.png", 0)
    put_film(root / "a.MP4", [1])
    index(root, folder, videos=True)
    assert index(root, folder, videos=False).removed == 1
    assert (index(None, folder).videos, shots_found(folder).keys()) == (0, {"photo.png"})
    assert (index(root, folder, videos=True).reused, index(None, folder).videos) == (1, 1)


def test_without_pyav_new_videos_are_counted_and_indexed_ones_are_kept(root, folder, monkeypatch):
    touched, changed = put_film(root / "touched.mp4", [1]), put_film(root / "changed.mp4", [2])
    put_film(root / "kept.mp4", [3])
    index(root, folder)
    monkeypatch.setattr(formats, "available", lambda: False)
    os.utime(touched)
    put_film(changed, [4, 5])
    put_film(root / "new.mov", [6])
    summary = index(root, folder, prune=True)
    assert (summary.needing_pyav, summary.unsupported, summary.failed) == (3, {".mp4": 2, ".mov": 1}, 0)
    assert shots_found(folder).keys() == {"touched.mp4", "kept.mp4"}


def test_check_drops_the_whole_of_a_video_with_a_damaged_moment(root, folder):
    path = put_film(root / "a.mp4", range(3))
    index(root, folder)
    with Writer.open(folder) as writer:
        writer.store.database.write(lambda tables: tables.put("cells", ID.pack(1), bytes(100)))
    assert check(folder, repair=True).corrupt == [str(path)]
    assert (len(Store.open(folder).numbers()), audit(Store.open(folder))) == (0, SOUND)
    assert index(root, folder).moments_added == 3
    with Writer.open(folder) as writer:
        writer.edit([4], Edit._drop_one)
    assert "has lost a moment" in audit(Store.open(folder)).problems[0]


def test_ray_actors_share_the_spans_of_a_video_in_s3(s3, folder, monkeypatch):
    monkeypatch.setattr(compute, "MAX_FILES_WITHOUT_RAY", 0)
    with locations.writing(f"{s3}/films/long.webm") as file:
        file.write(film(map(scene, range(8)), extension="webm"))
    started, start = set(), video_dispatch.VideoDispatcher._index_span
    monkeypatch.setattr(
        video_dispatch.VideoDispatcher,
        "_index_span",
        lambda self, attempt, work: started.add(attempt.worker.slot) or start(self, attempt, work),
    )
    index(f"{s3}/films", folder, model=StandIn(delay=2), workers=2)
    assert (shots_found(folder), len(started)) == ({"long.webm": [*range(8)]}, core_count(2))
    s3_client().move(f"{s3[5:]}/films/long.webm", f"{s3[5:]}/films/moved.webm")
    monkeypatch.setattr(compute, "MAX_FILES_WITHOUT_RAY", 24)
    assert (index(None, folder).reused, shots_found(folder).keys()) == (1, {"moved.webm"})
