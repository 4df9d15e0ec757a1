"""A bad file costs only itself, and a bad model blames no file."""

import pytest
import standins
from standins import contents, expected, index, put_photo, put_photos

from deixis.errors import DeixisError
from deixis.indexer.sources import locations
from deixis.indexer.store.reader import Store


def reasons(folder):
    return {failure.path.rpartition("/")[2]: failure.reason for failure in Store.open(folder).failures()}


def test_a_bad_file_is_listed_and_left_alone_until_it_changes_or_the_user_asks(tmp_path):
    root, folder = tmp_path / "photos", tmp_path / "index"
    good = put_photos(root, 2)
    (root / "empty.jpg").touch()
    for name in ("junk.jpg", "junk copy.jpg"):
        (root / name).write_bytes(b"\xff\xd8\xff" + bytes(100))
    for name in ("film.wmv", "notes.txt", "more.txt"):
        (root / name).write_text("something else")

    summary = index(root, folder)
    assert (summary.added, summary.failed, summary.unsupported) == (2, 3, {".txt": 2, ".wmv": 1})
    assert reasons(folder).keys() == {"empty.jpg", "junk.jpg", "junk copy.jpg"}
    assert reasons(folder)["empty.jpg"] == "the file is empty"
    again = index(root, folder)
    assert (again.failed, again.failed_before, again.devices) == (0, 3, [])
    assert index(root, folder, retry_failed=True).failed == 3

    mended = put_photo(root / "empty.jpg", 9)
    (root / "junk copy.jpg").unlink()
    good[0].write_bytes(b"overwritten")
    index(root, folder)
    assert reasons(folder).keys() == {"junk.jpg", good[0].name}
    assert contents(folder) == expected([good[1], mended])


@pytest.mark.parametrize(
    ("width", "reason"),
    [
        (standins.HANGS_DECODER, "decoding it hung"),
        (standins.CRASHES_DECODER, "decoding it crashed the worker"),
        (standins.FAILS_MODEL, "ArithmeticError: not a number"),
        (standins.CRASHES_MODEL, "running the model on it crashed the worker"),
    ],
)
def test_a_photo_that_brings_down_its_worker_takes_no_other_with_it(tmp_path, width, reason):
    root, folder = tmp_path / "photos", tmp_path / "index"
    good = put_photos(root, 8)
    put_photo(root / "004 bad.png", 9, width)
    summary = index(root, folder, timeout=2 if width == standins.HANGS_DECODER else 60)
    assert (summary.added, summary.failed) == (8, 1)
    assert reason in reasons(folder)["004 bad.png"]
    assert contents(folder) == expected(good)


@pytest.mark.parametrize(
    ("state", "message"),
    [
        ("missing", "this machine cannot load the model: the weights are missing"),
        ("failing", "this machine cannot run the model: ArithmeticError"),
        ("crashing", "this machine loses its workers as they load and try the model"),
    ],
)
def test_a_broken_model_blames_no_photo_and_leaves_no_index(tmp_path, monkeypatch, state, message):
    put_photos(tmp_path / "photos", 4)
    monkeypatch.setenv("STAND_IN", state)
    with pytest.raises(DeixisError, match=message):
        index(tmp_path / "photos", tmp_path / "index")
    assert not (tmp_path / "index").exists()


def test_a_file_that_cannot_be_read_is_tried_again_by_the_next_run(tmp_path):
    root, folder = tmp_path / "photos", tmp_path / "index"
    put_photos(root, 1)
    with (root / "huge.jpg").open("wb") as file:
        file.truncate(locations.MAX_PHOTO_BYTES + 1)
    assert [index(root, folder).failed for _ in range(2)] == [1, 1]
    assert "over the limit" in reasons(folder)["huge.jpg"]


def test_a_file_that_goes_after_the_scan_is_no_failure(tmp_path):
    first, second = put_photos(tmp_path / "photos", 2)

    def delete_after_scan(stage, *_):
        if stage != "Scanning":
            second.unlink(missing_ok=True)

    summary = index(tmp_path / "photos", tmp_path / "index", progress=delete_after_scan)
    assert (summary.added, summary.vanished, summary.failed) == (1, 1, 0)
    assert contents(tmp_path / "index") == expected([first])
