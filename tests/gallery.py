"""A small real index with odd names, a turned photo and an offline one, and its server."""

import hashlib
import os
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from html import escape
from pathlib import Path

import numpy as np
import pytest
import skimage.data
from PIL import Image
from PIL.ExifTags import Base

MARKUP = '<img src=x onerror=alert(1)> [bold]"a" & b.jpg'
ODD = os.fsdecode(b"caf\xe9 \x1b[31m\n.jpg")

# Where the things in the photo of the astronaut are, in fractions of the upright frame.
FLAG = (0.02, 0.02, 0.2, 0.98)
HELMET = (0.54, 0.67, 0.98, 0.98)


@dataclass(frozen=True)
class Gallery:
    index: Path
    coffee: Path  # named MARKUP
    cat: Path  # named ODD
    upright: Path  # the astronaut, taken in 2021, and tagged in a sidecar
    turned: Path  # the same, stored on its side; taken in 2023, and in a subfolder
    rocket: Path  # indexed, and then deleted
    ids: dict[Path, str]


def astronaut():
    """Stretched, since a square would hide a mix-up of width and height."""
    return np.asarray(Image.fromarray(skimage.data.astronaut()).resize((600, 500)))


@pytest.fixture(scope="session")
def gallery(tmp_path_factory):
    from photofiles import STORED_AS, save
    from tagging import xmp

    from deixis.workers.indexing.job import index

    folder, store = tmp_path_factory.mktemp("gallery"), tmp_path_factory.mktemp("gallery-index")
    ids = {}

    def put(name, pixels, orientation=1, day=None):
        exif = Image.Exif()
        exif.update({Base.Orientation: orientation} | ({Base.DateTime: f"{day} 12:00:00"} if day else {}))
        data, path = save(STORED_AS[orientation](pixels), exif=exif.tobytes()), folder / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(data)
        ids[path] = hashlib.sha256(data).hexdigest()
        return path

    made = Gallery(
        store,
        put(MARKUP, skimage.data.coffee()),
        put(ODD, skimage.data.chelsea()),
        put("upright.jpg", astronaut(), day="2021:03:04"),
        put("trip/turned.jpg", astronaut(), orientation=6, day="2023:08:09"),
        put("rocket.jpg", skimage.data.rocket()),
        ids,
    )
    tagged = xmp(
        [escape(MARKUP)], ["María"], exif_GPSLatitude="38,42.83N", exif_GPSLongitude="9,8.0W", xmp_Rating=4
    )
    (folder / "upright.xmp").write_bytes(tagged)
    assert index(folder, store).added == len(ids)
    made.rocket.unlink()
    return made


@contextmanager
def serving(index, *options):
    """Runs `deixis serve` on loopback, and gives the link that it prints."""
    command = [Path(sys.executable).with_name("deixis"), "serve", "--index", index, "--port", "0", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().strip() or pytest.fail(process.stderr.read())
        finally:
            process.terminate()
        assert "Traceback" not in (log := process.communicate()[1]), log


@pytest.fixture(scope="session")
def site(gallery):
    with serving(gallery.index) as link:
        yield link


def overlap(one, other):
    """Intersection over union."""
    width, height = (min(one[at + 2], other[at + 2]) - max(one[at], other[at]) for at in (0, 1))
    shared = max(width, 0) * max(height, 0)
    return shared / (sum((x1 - x0) * (y1 - y0) for x0, y0, x1, y1 in (one, other)) - shared)


def fractions(box, hit):
    return [edge / side for edge, side in zip(box, [hit["width"], hit["height"]] * 2, strict=True)]
