"""A video's date, place and camera are read as a photo's are."""

import json
import shutil
import struct
import subprocess
from io import BytesIO
from pathlib import Path

import pytest
from videofiles import film, live_photo, scene, video

from deixis.indexer.metadata.fields import Metadata
from deixis.indexer.video.clip import Clip
from deixis.indexer.video.live_photos import is_live_photo

MEDIA = Path("/work/shared/data/media")
APPLE = "com.apple.quicktime."
UTC = {"creation_time": "2024-05-01T22:30:00Z"}


def metadata(data, sidecars=None):
    with Clip(BytesIO(data)) as clip:
        return clip.read_metadata(sidecars)


@pytest.mark.parametrize(
    ("extension", "tags", "expected"),
    [
        ("mp4", {}, {}),
        ("mp4", UTC, {"taken": "2024-05-01T22:30:00"}),
        ("mkv", UTC | {"date": "1999"}, {"taken": "2024-05-01T22:30:00"}),
        ("mp4", {"creation_time": "1970-01-01T00:00:05Z"}, {}),
        ("avi", {"date": "2006-07-08"}, {"taken": "2006-07-08"}),
        ("mov", UTC | {APPLE + "creationdate": "2024-05-02T01:29:50+0300"}, {"taken": "2024-05-02T01:29:50"}),
        ("mp4", UTC | {"com.samsung.android.utc_offset": "+0900"}, {"taken": "2024-05-02T07:30:00"}),
        ("mov", {APPLE + "make": "Apple", APPLE + "model": "iPhone 15"}, {"camera": "Apple iPhone 15"}),
        (
            "mp4",
            {"com.android.manufacturer": "Google", "com.android.model": "Pixel 8"},
            {"camera": "Google Pixel 8"},
        ),
        (
            "mov",
            {APPLE + "location.ISO6709": "-33.8568+151.2153+012.5/"},
            {"latitude": -33.8568, "longitude": 151.2153},
        ),
        ("mkv", {"location": "+5130.0-00015.0/"}, {"latitude": 51.5, "longitude": -0.25}),
        ("mkv", {"location": "+51.5-0.25/"}, {"latitude": 51.5, "longitude": -0.25}),
        ("mkv", {"location": "+00.0000+000.0000/"}, {}),
        ("mkv", {"location": "the garden"}, {}),
        (
            "mkv",
            {"title": "Été\n2024", "description": "A <b>dog</b>", "keywords": "dog, beach;dog"},
            {"title": "Été 2024", "caption": "A <b>dog</b>", "keywords": ("dog", "beach")},
        ),
    ],
)
def test_the_containers_tags(extension, tags, expected):
    assert metadata(video([scene(0)], extension, tags=tags)) == Metadata(**expected)


def test_a_tag_that_is_not_utf8_does_not_fail_the_video():
    data = video([scene(0)], "avi", tags={"title": "caf~ noir"}).replace(b"caf~", b"caf\xe9")
    assert metadata(data).title.startswith("caf")


def test_a_sidecar_goes_before_the_file():
    takeout = {"photoTakenTime": {"timestamp": "1000000000"}, "description": "From Takeout"}
    found = metadata(
        video([scene(0)], tags=UTC | {"title": "Own"}), {"a.mp4.json": json.dumps(takeout).encode()}
    )
    assert found == Metadata(taken="2001-09-09T01:46:40", title="Own", caption="From Takeout")


def camcorder_video():
    """An MTS file in which the message that names the encoder has been overwritten by AVCHD's metadata."""
    entries = {0x18: bytes.fromhex("02201107"), 0x19: bytes.fromhex("23184509"), 0xB0: b"\2\2\0\0"}
    for tag, hemisphere, parts in ((0xB1, b"N", (48, 51, 36)), (0xB5, b"W", (2, 21, 0))):
        entries[tag] = hemisphere.ljust(4, b"\xff")
        entries |= {tag + 1 + place: struct.pack(">HH", 257 * part, 257) for place, part in enumerate(parts)}
    entries |= {0xB0: b"\2\2\1\1", 0xE0: b"\x01\x08\xff\xff", 0xE4: b"HDR-", 0xE5: b"CX70", 0xE6: b"0V\0 "}
    del entries[0xB8]  # a camera would escape its zeros
    message = bytes.fromhex("17ee8c60f84d11d98cd60800200c9a66") + b"MDPM" + bytes([len(entries)])
    message += b"".join(bytes([tag]) + value for tag, value in sorted(entries.items()))
    data = film([scene(0)], 1, "mts")
    start = data.index(b"x264 - core") - 16
    return data[:start] + message + data[start + len(message) :]


def test_a_camcorders_date_place_and_name():
    expected = Metadata("2011-07-23T18:45:09", camera="Sony HDR-CX700V", latitude=48.86, longitude=-2.35)
    assert metadata(camcorder_video()) == expected


@pytest.mark.skipif(not (MEDIA.is_dir() and shutil.which("exiftool")), reason="needs real clips and ExifTool")
def test_real_clips_agree_with_exiftool():
    names = ["CreationDate", "CreateDate", "GPSLatitude", "GPSLongitude", "Rotation", "ImageSize", "Model"]
    command = [
        "exiftool",
        "-json",
        "-n",
        *(f"-{name}" for name in names),
        "-ext",
        "mp4",
        "-ext",
        "mov",
        MEDIA,
    ]
    clips = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert len(clips) >= 6
    for tags in clips:
        with Path(tags["SourceFile"]).open("rb") as file, Clip(file) as clip:
            found, size = clip.read_metadata(), clip.size
        stored = tuple(map(int, tags["ImageSize"].split()))
        assert size == (stored[::-1] if tags["Rotation"] % 180 else stored)
        time = tags.get("CreationDate", tags["CreateDate"])
        assert (f"{found.time:%Y:%m:%d %H:%M}" if found.time else "0000:00:00 00:00") == time[:16]
        assert (found.latitude or 0, found.longitude or 0) == (
            tags.get("GPSLatitude", 0),
            tags.get("GPSLongitude", 0),
        )
        assert (found.camera or "").endswith(tags.get("Model", ""))


def test_a_live_photo_is_told_by_its_identifier():
    identifier = "11111111-2222-4333-8444-555555555555"
    (still, clip), (other_still, _) = live_photo(scene(0), identifier), live_photo(scene(0))
    assert is_live_photo(BytesIO(clip), BytesIO(still))
    assert is_live_photo(BytesIO(clip), BytesIO(bytes(2**20) + still))
    assert not is_live_photo(BytesIO(clip), BytesIO(other_still))
    for other in (film([scene(0)], 1, "mov", tags={"title": identifier}), b"", bytes(64), clip[:40]):
        assert not is_live_photo(BytesIO(other), BytesIO(still))
