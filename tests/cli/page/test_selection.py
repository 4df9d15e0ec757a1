"""Selecting photos, and taking them away."""

import csv
from pathlib import Path
from zipfile import ZipFile

from browsing import button, tile, tiles
from playwright.sync_api import expect


def download(within, name):
    with within.page.expect_download() as started:
        within.get_by_role("button", name=name).click()
    return started.value.path()


def test_a_range_and_photos_of_another_view_make_one_zip_and_one_list(page, archive):
    page.goto(f"{archive.link}&until=2022")
    tile(page, "149.png").hover()
    button(tile(page, "149.png"), "Select").click()
    tile(page, "146.png").click(modifiers=["Shift"])
    tile(page, "147.png").click()
    button(page, "2020").click()
    tile(page, "049.png").click()
    page.reload()
    tray = page.get_by_role("region", name="Selection")
    expect(tray).to_contain_text("4 selected")

    paths = [
        archive.folder / name for name in ("2022/149.png", "2022/148.png", "2022/146.png", "2020/049.png")
    ]
    with ZipFile(download(tray, "Zip")) as zipped:
        assert [zipped.read(name) for name in zipped.namelist()] == [path.read_bytes() for path in paths]
    with download(tray, "List").open(encoding="utf-8-sig") as listed:
        assert [Path(row["path"]) for row in csv.DictReader(listed)] == paths

    page.go_back()
    expect(page.locator("#count")).to_have_text("150 photos")
    button(page, "Select all").click()
    expect(tray).to_contain_text("150 selected")  # more than are loaded
    button(page, "Clear the selection").click()
    tiles(page).first.click()
    assert download(page.locator("#viewer"), "Download").read_bytes() == paths[0].read_bytes()


def test_it_asks_before_it_leaves_an_offline_photo_out(phone, site, gallery):
    phone.goto(site)
    button(phone.locator("#tools"), "Select").tap()
    for name in ("rocket.jpg", "upright.jpg"):
        tile(phone, name).tap()
    button(phone, "Zip").tap()
    question = phone.get_by_role("dialog", name="1 photo cannot be downloaded")
    expect(question).to_contain_text("rocket.jpg")
    with ZipFile(download(question, "Download the other")) as zipped:
        assert sorted(Path(name).name for name in zipped.namelist()) == ["MISSING.txt", "upright.jpg"]
