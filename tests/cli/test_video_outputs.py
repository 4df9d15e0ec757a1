"""What the commands and the server show of a real video that the real models have indexed."""

import os
import shutil
import zipfile
from io import BytesIO

import httpx
import numpy as np
import pytest
import skimage.data
from gallery import serving
from PIL import Image
from videofiles import film

from deixis.cli.output.originals import Original, read_range
from deixis.cli.output.terminal import clock
from deixis.indexer.sources import locations
from deixis.query.engine import Engine
from deixis.workers.indexing.job import index

SIZE = (320, 240)
ROCKET, CAT = (
    np.asarray(Image.fromarray(get()).resize(SIZE)) for get in (skimage.data.rocket, skimage.data.chelsea)
)


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    """A rocket for two seconds, and then a cat. Its index lies beside its folder."""
    path = tmp_path_factory.mktemp("video") / "films" / "home.MOV"
    path.parent.mkdir()
    path.write_bytes(film([ROCKET, CAT], extension="mov"))
    assert index(path.parent, path.parents[1] / "index").moments_added == 2
    return path


@pytest.fixture(scope="module")
def folder(video):
    return video.parents[1] / "index"


@pytest.fixture(scope="module")
def api(folder):
    with serving(folder) as site, httpx.Client(base_url=f"{site}api", timeout=120, trust_env=False) as client:
        yield client


def shows(file, picture):
    with Image.open(file) as image:
        return np.median(np.abs(np.asarray(image, int) - picture)) < 8


def test_a_search_shows_the_time_and_draws_that_frame(deixis, video, folder, tmp_path):
    done = deixis("search", "a cat", "--index", folder, "--draw", tmp_path, "--html", tmp_path / "sheet.html")
    [hit] = Engine(folder).search("a cat")
    assert 2 <= hit.time < 4 and f"at {clock(hit.time)} of 0:04.0" in done.stdout
    assert "Drew 1 video" in done.stderr
    assert shows(tmp_path / f"001-home-at-{hit.time:.1f}s.boxes.jpg", CAT)
    sheet = (tmp_path / "sheet.html").read_text()
    assert f"{video.as_uri()}#t={hit.time:.3f}" in sheet and "data:image/jpeg" in sheet


def test_any_frame_of_any_video_is_an_example(video, folder, tmp_path):
    engine, unindexed = Engine(folder), shutil.copy(video, tmp_path / "other.mov")
    [hit] = engine.search(engine.like(f"{unindexed}#t=3.7"))
    assert hit.time >= 2


def test_the_server_gives_each_moments_frame(api, video):
    assert [api.get("status").json()[name] for name in ("photos", "videos")] == [0, 1]
    [hit] = api.get("search", params={"q": "a cat", "min_score": 0, "media": "video"}).json()["hits"]
    [other] = hit["moments"]
    for moment, picture in ((hit, CAT), (other, ROCKET)):
        photo = api.get(f"photos/{moment['id']}").json()
        assert (photo["path"], photo["time"], photo["duration"]) == (str(video), moment["time"], 4)
        assert shows(BytesIO(api.get(f"photos/{moment['id']}/picture").content), picture)
    assert [photo["id"] for photo in api.get("photos").json()] == [other["id"]]
    download = api.post("downloads", json={"photos": [hit["id"], other["id"]]}).json()
    with zipfile.ZipFile(BytesIO(api.get(download["zip"].removeprefix("api/")).content)) as archive:
        assert (archive.namelist(), archive.read("home.MOV")) == (["home.MOV"], video.read_bytes())


def test_the_server_gives_the_file_in_ranges_while_it_is_as_indexed(api, video):
    address, data = f"photos/{api.get('photos').json()[0]['id']}/file", video.read_bytes()
    whole, end = api.get(address), len(data) - 1
    assert (whole.content, whole.headers["content-type"], whole.headers["accept-ranges"]) == (
        data,
        "video/mp4",
        "bytes",
    )
    for asked, first, last in [
        ("0-", 0, end),
        ("10-19", 10, 19),
        ("-5", end - 4, end),
        ("7-999999999", 7, end),
    ]:
        part = api.get(address, headers={"range": f"bytes={asked}", "if-range": whole.headers["etag"]})
        assert (part.status_code, part.content) == (206, data[first : last + 1])
        assert part.headers["content-range"] == f"bytes {first}-{last}/{len(data)}"
    past = api.get(address, headers={"range": f"bytes={len(data)}-"})
    assert (past.status_code, past.headers["content-range"]) == (416, f"bytes */{len(data)}")
    for headers in ({"range": "bytes=0-1,5-6"}, {"range": "bytes=0-1", "if-range": '"another"'}):
        assert api.get(address, headers=headers).content == data
    try:
        video.write_bytes(data[::-1])
        assert [api.get(each).status_code for each in (address, address.replace("file", "picture"))] == [
            409,
            409,
        ]
    finally:
        video.write_bytes(data)
    assert api.get(address).content == data


def test_a_range_is_read_from_s3(s3):
    with locations.writing(path := f"{s3}/a.webm") as file:
        file.write(data := os.urandom(5000))
    assert b"".join(read_range(Original(path, len(data), "hash"), range(4000, 4500))) == data[4000:4500]
