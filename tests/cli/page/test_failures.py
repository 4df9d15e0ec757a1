"""Files that have gone, a server that has stopped, and links and filters that lead nowhere."""

import re

from browsing import QUERY, button, names, poll_now, tile, tiles
from playwright.sync_api import expect


def test_a_moved_file_shows_as_offline_and_its_download_says_so(page, archive, tmp_path):
    photo = archive.folder / "2021" / "099.png"
    page.goto(f"{archive.link}&until=2021")
    tile(page, photo.name).click()
    expect(page.locator("#pane img:not(.loading)")).to_have_count(2)
    moved = photo.rename(tmp_path / photo.name)
    try:
        button(page, "Download").click()
        expect(page.locator("#toast")).to_contain_text("Nothing was downloaded")
        page.reload()
        expect(page.locator("#details")).to_contain_text("This photo is offline")
        expect(page.locator("#pane img")).to_have_count(0)
        expect(tile(page, photo.name)).to_contain_text("Offline")
    finally:
        moved.rename(photo)


def test_a_stopped_server_is_not_blamed_on_the_photos(page, site, gallery):
    stopped = re.compile(r"/api/(photos|status)")
    page.route(stopped, lambda route: route.abort())
    with page.expect_event(
        "requestfailed", lambda request: f"{gallery.ids[gallery.turned]}/check" in request.url
    ):
        page.goto(f"{site}?since=2023")
    expect(page.locator("#outage")).to_contain_text("The server does not answer")
    expect(tile(page, "turned.jpg")).not_to_contain_text("Offline")

    page.unroute(stopped)
    poll_now(page)
    expect(tile(page, "turned.jpg").locator("img:not(.loading)")).to_be_visible()
    expect(page.locator("#outage")).to_be_hidden()


def test_each_dead_end_says_why_and_leads_on(page, site):
    alert = page.get_by_role("alert")
    page.goto(f"{site}?q=(dog, left of")
    expect(alert).to_contain_text('"(" is never closed')

    page.goto(f"{site}?q=a giraffe on a snowboard")
    expect(alert).to_contain_text("No photo is likely")
    button(page, "Show the closest photos").click()
    expect(tiles(page)).to_have_count(5)

    page.goto(f"{site}?q={QUERY}&place=Lisbn")
    expect(alert).to_contain_text(re.compile('The filters leave no photos.*The closest: "Lisbon"'))
    button(page, "Clear the filters").click()
    expect(tiles(page).first).to_be_visible()

    page.goto(f"{site}?since=20")
    expect(alert).to_contain_text(re.compile("A filter cannot be used.*not a date"))
    button(page, "Remove it").click()
    expect(tiles(page)).to_have_count(5)


def test_a_half_typed_year_waits(page, site):
    page.goto(site)
    page.get_by_label("From", exact=True).focus()
    page.keyboard.type("0101202")
    assert "since" not in page.url
    page.keyboard.type("2")
    expect(names(page)).to_have_text(["turned.jpg"])


def test_a_link_that_was_cut_off_says_so(page, site, gallery):
    id = gallery.ids[gallery.upright]
    for cut in (f"like={id[:30]}", f"like={id}&box=1,2,", "sketch=dog%3D0.1,0", f"q=a+flag#right={id[:9]}"):
        page.goto(f"{site}?{cut}")
        expect(page.get_by_role("alert")).to_contain_text("This link is incomplete")
    page.goto(f"{site}?q={QUERY}&photo={id[:30]}")
    expect(page.locator("#toast")).to_contain_text("not in the index")
    expect(tiles(page).first).to_be_visible()


def test_a_visitor_without_the_token_gets_a_page(page, archive):
    assert page.goto(archive.link.partition("?")[0]).status == 401
    expect(page.get_by_role("heading")).to_be_visible()
    expect(page.locator("body")).to_contain_text("deixis serve")
    expect(page.locator("body")).not_to_contain_text("{")
