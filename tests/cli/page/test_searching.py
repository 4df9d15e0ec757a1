"""Typing a query, and seeing how it was read and what it found."""

import re

import pytest
from browsing import QUERY, assert_boxes_on, button, names, poll_now, search_box, tile, tiles
from gallery import FLAG, HELMET, MARKUP
from playwright.sync_api import expect


def style(element, name):
    return element.evaluate("(element, name) => getComputedStyle(element)[name]", name)


@pytest.mark.parametrize(("name", "width"), [("upright.jpg", 1280), ("turned.jpg", 360)])
def test_search_and_open_a_hit(page, site, name, width):
    page.set_viewport_size({"width": width, "height": 800})
    page.goto(site)
    search_box(page).fill(QUERY)
    page.keyboard.press("Enter")
    expect(page.locator("#reading .clause > *")).to_have_text(["a helmet", "right of", "a flag"])
    expect(page.locator("#underlines mark")).to_have_text(["a helmet", "a flag"])
    assert_boxes_on(tile(page, name).locator(".frame"), [HELMET, FLAG])
    chips = [style(chip, "backgroundColor") for chip in page.locator("#reading .phrase").all()]
    assert [style(box, "borderColor") for box in tile(page, name).locator(".box").all()] == chips

    tile(page, name).click()
    expect(page.locator("#details")).to_contain_text(re.compile(rf"{name}.*\d+%likely"))
    page.reload()  # the address alone brings it back
    assert_boxes_on(page.locator("#pane .frame"), [HELMET, FLAG])


def test_the_reading_shows_tags_and_the_words_that_it_changed(page, site):
    page.goto(f"{site}?q=Maria, Lisbon, 2021")
    clauses = ["Maria", "personMaría", "placeLisbon", "date2021"]
    expect(page.locator("#reading .clause")).to_have_text(clauses)
    expect(names(page)).to_have_text(["upright.jpg"])

    search_box(page).fill("a womn for the cover")
    page.keyboard.press("Enter")
    expect(page.locator(".changed-words")).to_have_text("Read “womn” as “woman”. Left out “for the cover”.")
    expect(page.locator("#reading .phrase")).to_have_text(["a woman"])


def test_suggestions_come_from_the_index(page, site):
    page.goto(site)
    expect(page.locator("#ideas a", has_text="María")).to_be_visible()
    search_box(page).fill("a flag in lisb")
    expect(page.get_by_role("option", name="Lisbon")).to_be_visible()
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(search_box(page)).to_have_value("a flag in Lisbon")
    expect(page.locator("#reading .clause")).to_have_text(["a flag", "placeLisbon"])
    expect(page.get_by_role("listbox")).to_be_hidden()


def test_the_keyboard_alone_will_do(page, site):
    page.goto(site)
    expect(tiles(page)).to_have_count(5)
    page.keyboard.type(f"/{QUERY}\n")
    expect(tiles(page).locator(".box").first).to_be_visible()
    first, second = names(page).all_inner_texts()[:2]
    for key in ("ArrowDown", "ArrowRight", "Space", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#details h2")).to_have_text(second)
    page.keyboard.press("ArrowLeft")
    expect(page.locator("#details h2")).to_have_text(first)
    page.keyboard.press("Escape")
    expect(page.locator("#viewer")).to_be_hidden()
    expect(tile(page, first).get_by_role("link")).to_be_focused()
    expect(tile(page, second).locator(".select")).to_have_attribute("aria-pressed", "true")
    assert "photo=" not in page.url


def test_what_is_typed_stays_until_it_is_sent(page, archive):
    page.goto(f"{archive.link}&q=a dog&all=1&since=2031")
    expect(page.get_by_role("alert")).to_contain_text("The filters leave no photos")
    search_box(page).fill("a dog on a so")
    button(page, "Filters").click()
    page.get_by_label("Until", exact=True).fill("2032-01-01")
    page.get_by_label("Until", exact=True).press("Enter")
    expect(page.locator("#chips")).to_contain_text("Until 1 January 2032")

    with page.expect_response("**/api/search"):  # an empty result is refreshed when the index changes
        archive.add({"typing.png": None})
        poll_now(page)
    expect(page.locator("#grid")).to_have_attribute("aria-busy", "false")
    expect(search_box(page)).to_have_value("a dog on a so")
    assert "q=a+dog&" in page.url


def test_enter_searches_again_for_the_same_query(page, site):
    page.route("**/api/search", lambda route: route.abort(), times=1)
    page.goto(f"{site}?q={QUERY}")
    expect(page.get_by_role("alert")).to_contain_text("The server does not answer")
    steps = page.evaluate("history.length")
    search_box(page).press("Enter")
    expect(tiles(page).first).to_be_visible()
    expect(page.get_by_role("alert")).to_be_hidden()
    assert page.evaluate("history.length") == steps


def test_names_queries_and_tags_stay_text(page, site):
    query = "a dog <img src=x onerror=alert(1)>"
    page.goto(f"{site}?all=1&q={query}")
    expect(tile(page, r"caf\xe9 \x1b[31m\x0a.jpg")).to_be_visible()
    expect(search_box(page)).to_have_value(query)
    tile(page, MARKUP).click()
    expect(page.locator("#details h2")).to_have_text(MARKUP)
    button(page, "Close").click()
    tile(page, "upright.jpg").click()
    page.locator("#details").get_by_role("link", name=MARKUP).click()
    expect(page.locator("#chips")).to_have_text(MARKUP)
    expect(page.locator("#keywords .choice span")).to_have_text([MARKUP])
    assert page.locator("img[src=x]").count() == 0
