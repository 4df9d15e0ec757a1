"""The archive with no query: its order, its filters, and finding the way back."""

from datetime import date

import pytest
from browsing import PHONE, QUERY, SIDEWAYS, button, names, poll_now, tile, tiles
from playwright.sync_api import expect


def test_the_archive_is_in_date_order_and_grows_as_it_is_scrolled(phone, archive):
    phone.goto(f"{archive.link}&until=2022")
    assert "token" not in phone.url
    expect(phone.locator("#count")).to_have_text("150 photos")
    for count in (60, 120, 150):
        expect(tiles(phone)).to_have_count(count)
        phone.locator("#end").scroll_into_view_if_needed()
    assert names(phone).all_text_contents() == [f"{number:03}.png" for number in reversed(range(150))]
    months = [f"{month} {year}" for year in (2022, 2021, 2020) for month in ("February", "January")]
    expect(phone.locator("#grid h2")).to_have_text(months)
    expect(button(phone, "Remove the filter Until 2022")).to_be_in_viewport()

    phone.get_by_label("Order").select_option("Oldest")
    expect(names(phone).first).to_have_text("000.png")


def test_new_photos_are_offered(page, archive):
    page.goto(archive.link)
    expect(page.locator("#years .choice").first).to_be_visible()
    expect(tiles(page).first).to_be_visible()
    archive.add({"new.png": date(2024, 5, 1)})
    poll_now(page)
    page.get_by_role("button", name="1 new photo").click()
    expect(names(page).first).to_have_text("new.png")
    expect(page.locator("#years")).to_contain_text("2024")
    expect(page.locator("#fresh")).to_be_hidden()


def test_filters_are_picked_shown_as_chips_and_undone_by_back(page, site):
    page.goto(site)
    page.locator("#people").get_by_role("button", name="María").click()
    expect(names(page)).to_have_text(["upright.jpg"])
    page.locator("#places").get_by_role("button", name="Lisbon").click()
    page.get_by_label("Rating").select_option("4")
    expect(page.locator("#chips .chip")).to_have_text(["Lisbon", "María", "4 or more"])
    page.go_back()
    expect(page.locator("#chips .chip")).to_have_text(["Lisbon", "María"])
    expect(page.get_by_label("Rating")).to_have_value("")
    button(page, "Clear all").click()
    button(page, "2023").click()
    expect(names(page)).to_have_text(["turned.jpg"])
    expect(page.locator("#years .choice span")).to_have_text(
        ["2023", "2021"]
    )  # the other year stays on offer
    button(page, "Remove the filter 2023").click()
    expect(tiles(page)).to_have_count(5)


def test_a_folder_is_picked_on_a_phone_whatever_its_name(phone, archive):
    phone.goto(archive.link)
    button(phone, "Folders").tap()
    phone.locator("#folders .choice", has_text=r"caf\xe9").tap()
    button(phone, "Done").tap()
    phone.reload()
    expect(names(phone)).to_have_text(["undated.png"])
    expect(phone.locator("#chips")).to_contain_text(r"caf\xe9")


def test_near_duplicates_take_one_tile(page, home_site):
    page.goto(f"{home_site}?media=photos")
    expect(names(page)).to_have_text(["large.jpg"])
    expect(tiles(page).locator(".badges")).to_have_text("2")
    tiles(page).click()
    button(page, "small.jpg").click()
    expect(page.locator("#details h2")).to_have_text("small.jpg")

    page.go_back()
    page.get_by_label("Duplicates").select_option("Each shown")
    expect(tiles(page)).to_have_count(2)


def test_hits_can_be_put_in_date_order(page, site):
    page.goto(f"{site}?q={QUERY}")
    for order, expected in (
        ("Oldest", ["upright.jpg", "turned.jpg"]),
        ("Newest", ["turned.jpg", "upright.jpg"]),
    ):
        page.get_by_label("Order").select_option(order)
        expect(names(page)).to_have_text(expected)
    expect(page.locator("#grid h2")).to_have_text(["August 2023", "March 2021"])


def test_back_and_reload_return_to_the_same_place(phone, archive):
    phone.goto(f"{archive.link}&until=2022")
    for count in (60, 120, 150):
        expect(tiles(phone)).to_have_count(count)
        phone.locator("#end").scroll_into_view_if_needed()
    deep = tile(phone, "020.png")
    deep.evaluate("tile => tile.scrollIntoView({ block: 'center' })")
    place = pytest.approx(deep.bounding_box()["y"], abs=2)

    phone.reload()
    assert deep.bounding_box()["y"] == place
    deep.tap()
    button(phone, "More like this").tap()
    expect(phone.locator("#reading .frame")).to_be_visible()
    assert phone.evaluate("scrollY") == 0
    phone.go_back()
    expect(phone.locator("#details h2")).to_have_text("020.png")
    phone.go_back()
    expect(phone.locator("#viewer")).to_be_hidden()
    assert deep.bounding_box()["y"] == place


@pytest.mark.parametrize("size", [PHONE, SIDEWAYS], ids=["upright", "sideways"])
def test_no_view_is_wider_than_a_phone(phone, site, gallery, size):
    long = "W" * 90
    views = ["", f"q={long}&all=1", f"keyword={long}&place={long}", f"sketch={long}=0.7,0,1,1"]
    phone.set_viewport_size(size)
    for view in [*views, f"arrangement={gallery.ids[gallery.upright]}"]:
        phone.goto(f"{site}?{view}")
        expect(phone.locator("#grid")).to_have_attribute("aria-busy", "false")
        assert phone.evaluate("document.documentElement.scrollWidth") == size["width"], view
    tiles(phone).first.tap()
    assert phone.locator("#details").evaluate("details => details.scrollWidth == details.clientWidth")
