"""One browser for all the page's tests, and two archives with what the gallery lacks."""

import shutil
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import numpy as np
import pytest
import skimage.data
import standins
from browsing import PHONE
from gallery import ODD, serving
from PIL import Image
from playwright.sync_api import expect, sync_playwright
from videofiles import film

from deixis.indexer.store.layout import digest
from deixis.indexer.store.writer import Writer
from deixis.models.backbone.checkpoints import Backbones
from deixis.workers.indexing.job import index

OFFLINE_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


# Playwright runs an event loop in this thread for as long as it is open, so it must close before other tests.
@pytest.fixture(scope="package")
def playwright():
    expect.set_options(timeout=30_000)
    with sync_playwright() as started:
        yield started


@pytest.fixture(scope="package")
def browser(playwright):
    chromium = shutil.which("chromium") or pytest.skip("needs Chromium")
    return playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu", *OFFLINE_FLAGS])


@contextmanager
def watched_page(browser, **options):
    """Fails a test in which a script fails, raises an alert, or tries to load from elsewhere."""
    faults = []
    with browser.new_context(reduced_motion="reduce", locale="en-GB", **options) as context:
        page = context.new_page()
        page.clock.install()  # it runs as usual, but a test can skip ahead
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("console", lambda message: "Security Policy" in message.text and faults.append(message.text))
        yield page
        page.unroute_all(behavior="ignoreErrors")
    assert not faults


@pytest.fixture
def page(browser):
    with watched_page(browser, viewport={"width": 1280, "height": 800}) as page:
        yield page


@pytest.fixture
def phone(browser):
    with watched_page(browser, viewport=PHONE, has_touch=True, is_mobile=True) as page:
        yield page


@dataclass
class Archive:
    """Photos of noise with stand-in features, behind a server that asks for a token.

    `2020/000.png` to `2022/149.png` are in date order, 50 a year. One undated photo is in a folder named ODD.
    """

    folder: Path
    index: Path
    link: str = ""  # it holds the token, so more parameters follow after "&"

    def add(self, days):
        """Index a photo for each of `days`, which holds the days of capture by file name."""
        paths = [standins.put_photo(self.folder / name, list(name.encode()), width=24) for name in days]
        records = standins.records_for(map(str.encode, days))
        records["size"] = (24, 16)
        digests = [digest(path.read_bytes()) for path in paths]
        with Writer.open(self.index, Backbones(), "") as writer:
            standins.add_records(writer, list(map(str, paths)), records, digests, list(days.values()))


@pytest.fixture(scope="package")
def archive(tmp_path_factory):
    made = Archive(tmp_path_factory.mktemp("archive") / "photos", tmp_path_factory.mktemp("archive-index"))
    standins.put_photo(made.folder / ODD / "undated.png", 0)
    standins.index(made.folder, made.index)
    days = [date(2020 + number // 50, 1 + number % 50 // 25, 1 + number % 25) for number in range(150)]
    made.add({f"{day.year}/{number:03}.png": day for number, day in enumerate(days)})
    with serving(made.index, "--allow-host", "photos.example") as made.link:
        yield made


@pytest.fixture(scope="package")
def home_site(tmp_path_factory):
    """The link to a photo in two sizes and two videos, indexed by the real models.

    Each video shows a rocket, a cat and a cup, for two seconds each. Browsers play one, and not the other.
    """
    folder, store = tmp_path_factory.mktemp("home"), tmp_path_factory.mktemp("home-index")
    photo = Image.fromarray(skimage.data.astronaut())
    photo.save(folder / "large.jpg", quality=95)
    photo.resize((384, 384)).save(folder / "small.jpg", quality=95)
    scenes = (skimage.data.rocket(), skimage.data.chelsea(), skimage.data.coffee())
    pictures = [np.asarray(Image.fromarray(scene).resize((320, 240))) for scene in scenes]
    (folder / "playable.webm").write_bytes(film(pictures, extension="webm"))
    (folder / "old.avi").write_bytes(film(pictures, extension="avi", codec="mpeg4"))
    index(folder, store)
    with serving(store) as link:
        yield link
