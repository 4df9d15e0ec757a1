"""Searching by a photo from outside the index."""

import pytest
from browsing import QUERY, assert_shows_astronaut, button, names, search_box, tiles
from gallery import MARKUP, astronaut
from photofiles import STORED_AS, save
from PIL import Image
from PIL.ExifTags import Base
from playwright.sync_api import expect


def upload(page, data):
    page.locator("#upload").set_input_files({"name": "example", "mimeType": "image/*", "buffer": data})


@pytest.mark.parametrize("format", ["HEIF", "WEBP"])
def test_an_upload_opens_in_more_like_this_upright_and_survives_a_reload(page, site, format):
    exif = Image.Exif()
    exif[Base.Orientation] = 6
    page.goto(site)
    upload(page, save(STORED_AS[6](astronaut()), format, exif=exif.tobytes()))
    expect(button(page, "More like this")).to_have_attribute("aria-pressed", "true")
    page.reload()
    assert_shows_astronaut(page.locator("#reading .frame"))
    assert names(page).first.text_content() in ("upright.jpg", "turned.jpg")


def test_try_again_repeats_the_upload(page, site, gallery):
    page.route("**/api/examples", lambda route: route.abort(), times=1)
    page.goto(f"{site}?q={QUERY}")
    expect(tiles(page).first).to_be_visible()
    upload(page, gallery.coffee.read_bytes())
    button(page, "Try again").click()
    expect(names(page).first).to_have_text(MARKUP)


@pytest.mark.parametrize("later", ["upload", "query"])
def test_a_slow_upload_gives_way_to_what_comes_later(page, site, gallery, later):
    held = []
    page.route("**/api/examples", lambda route: held.append(route), times=1)
    page.goto(site)
    expect(tiles(page).first).to_be_visible()
    with page.expect_request("**/api/examples"):
        upload(page, gallery.cat.read_bytes())
    with page.expect_event("requestfailed", lambda request: request.url.endswith("/api/examples")):
        if later == "upload":
            upload(page, gallery.coffee.read_bytes())
        else:
            search_box(page).fill("a cup")
            page.keyboard.press("Enter")
    expect(names(page).first).to_have_text(MARKUP)
    expect(page.get_by_role("alert")).to_be_hidden()


def test_a_bad_a_huge_and_an_expired_upload_each_say_so(page, site, tmp_path):
    page.goto(f"{site}?like=upload-{'0' * 64}")
    expect(page.get_by_role("alert")).to_contain_text("That example is gone")
    upload(page, b"not a photo")
    expect(page.get_by_role("alert")).to_contain_text("cannot be read")
    with (tmp_path / "huge.tif").open("wb") as file:
        file.truncate(70 * 2**20)
    page.locator("#upload").set_input_files(tmp_path / "huge.tif")
    expect(page.get_by_role("alert")).to_contain_text(
        "huge.tif has 70 MiB, and an example may have up to 64 MiB"
    )
