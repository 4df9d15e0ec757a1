"""Marking hits right or wrong, and saving the marks as a word."""

import re

import pytest
from browsing import button, names, search_box, tile, tiles
from gallery import MARKUP
from playwright.sync_api import expect

import deixis

CAT = r"caf\xe9 \x1b[31m\x0a.jpg"


@pytest.fixture
def forgetting(gallery):
    """The gallery is shared, so its words are deleted afterwards."""
    yield
    for word in deixis.taught_words(gallery.index):
        deixis.forget(word.name, gallery.index)


def test_the_ranking_follows_the_marks_and_back_undoes_one(page, site):
    page.goto(f"{site}?q=a thing&all=1")
    expect(tiles(page)).to_have_count(5)
    before = names(page).all_inner_texts()
    button(page, "Mark").click()
    button(tile(page, before[-1]), "Right").click()
    expect(names(page).first).to_have_text(before[-1])

    # In the viewer the order holds still, and the ranking follows once it closes.
    second = names(page).nth(1).text_content()
    tiles(page).first.click(position={"x": 60, "y": 60})
    page.keyboard.press("n")
    expect(button(page.locator("#viewer"), "Wrong")).to_have_attribute("aria-pressed", "true")
    page.keyboard.press("ArrowRight")
    expect(page.locator("#details h2")).to_have_text(second)
    page.keyboard.press("y")
    page.go_back()
    expect(page.locator("#marks-count")).to_have_text("1 right, 1 wrong")
    expect(names(page).first).to_have_text(second)

    page.reload()
    expect(button(tile(page, before[-1]), "Wrong")).to_have_attribute("aria-pressed", "true")
    page.go_back()
    expect(page.locator("#marks-count")).to_have_text("0 right, 1 wrong")
    button(page, "Clear the marks").click()
    expect(names(page)).to_have_text(before)


def save_as(page, name):
    page.get_by_label("Word", exact=True).fill(name)
    page.keyboard.press("Enter")


def test_marks_become_a_word_but_replace_none_unasked(page, site, gallery, forgetting):
    page.goto(f"{site}?q=a cup&all=1")
    button(page, "Mark").click()
    button(tile(page, MARKUP), "Right").click()
    button(tile(page, CAT), "Wrong").click()
    button(page, "Save as a word").click()
    save_as(page, "left")
    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("left")
    save_as(page, "table")
    button(page.get_by_role("dialog", name="is an English word"), "Cancel").click()
    save_as(page, "zorbex")
    expect(search_box(page)).to_have_value("zorbex")
    expect(page.locator("#reading")).to_contain_text("your wordzorbex")
    expect(names(page).first).to_have_text(MARKUP)
    expect(page.locator("#marks")).to_be_hidden()

    page.go_back()
    button(tile(page, "rocket.jpg"), "Wrong").click()
    button(page, "Save as a word").click()
    save_as(page, "zorbex")
    button(page, "Add to it").click()
    expect(page).to_have_url(re.compile("q=zorbex"))
    assert [(word.name, word.right, word.wrong) for word in deixis.taught_words(gallery.index)] == [
        ("zorbex", 1, 2)
    ]


def test_a_server_that_may_not_write_says_so(phone, archive):
    phone.goto(f"{archive.link}&q=a dog&all=1")
    button(phone, "Mark").tap()
    button(tiles(phone).first, "Right").tap()
    button(phone, "Save as a word").tap()
    expect(phone.locator("#toast")).to_contain_text("--writable")


def test_quick_marks_keep_the_place_in_the_grid(phone, archive):
    phone.goto(f"{archive.link}&q=a dog&all=1")
    tiles(phone).nth(30).get_by_role("link").focus()
    phone.route("**/api/search", lambda route: None, times=1)  # the first mark's search never ends
    for key in ("y", "ArrowRight", "y"):
        phone.keyboard.press(key)
    expect(phone.locator(".tile .right[aria-pressed=true]").first).to_be_attached()
    expect(tiles(phone).nth(31).get_by_role("link")).to_be_focused()
    expect(tiles(phone).nth(31)).to_be_in_viewport()


def test_a_wrong_mark_alone_suits_a_query_that_names_no_thing(page, site):
    page.goto(f"{site}?q=in Lisbon")
    tiles(page).first.get_by_role("link").press("n")
    expect(button(tiles(page).first, "Wrong")).to_have_attribute("aria-pressed", "true")
