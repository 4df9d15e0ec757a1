"""An open photo: its reasons, browsing on from it, and the searches that start from it."""

import json
import re

import pytest
from browsing import QUERY, assert_boxes_on, button, drag, names, places, slide, tile, tiles
from gallery import FLAG, HELMET, overlap
from playwright.sync_api import expect


def statements(page):
    return page.locator(".reason .statement")


def test_reasons_are_plain_words_that_light_up_their_boxes(page, site, gallery):
    def with_a_fragment(route):  # which queries have fragments depends on the heads
        answer = route.fetch().json()
        for hit in answer["hits"]:
            hit["fragments"] = [{"fragment": "piece", "boxes": [[60, 50, 300, 400]], "score": 1}]
        route.fulfill(body=json.dumps(answer))

    page.route("**/api/search", with_a_fragment)
    query = "exactly one woman between a flag and a helmet, no dogs"
    page.goto(f"{site}?all=1&q={query}&photo={gallery.ids[gallery.upright]}")
    between = "Exactly one woman between a flag and a helmet"
    expect(statements(page)).to_have_text(
        ["exactly one woman1 found", "a flag", "a helmet", between, "No dogs"]
    )
    expect(page.locator(".reason", has_text="No dogs")).to_contain_text("Very likely")
    expect(page.get_by_text("log-odds")).to_be_hidden()

    frame = page.locator("#pane .frame")
    page.get_by_role("button", name=re.compile("^a helmet")).focus()
    [lit] = places(frame, ".pointed")
    assert overlap(lit, HELMET) > 0.6
    page.keyboard.press("Tab")  # past the helmet's own search
    page.keyboard.press("Tab")
    expect(frame.locator(".pointed")).to_have_count(3)

    page.get_by_text("How the score adds up").click()
    expect(page.get_by_text("log-odds")).to_be_visible()
    page.get_by_text("piece").hover()
    assert places(frame, ".pointed")[0] == pytest.approx((0.1, 0.1, 0.5, 0.8), abs=0.01)


def test_a_count_needs_no_box_and_a_relation_needs_its_things(page, site, gallery):
    query = "a giraffe right of a flag, at most two dogs"
    page.goto(f"{site}?all=1&q={query}&photo={gallery.ids[gallery.upright]}")
    expect(page.locator(".reason", has_text="At most two dogs")).to_contain_text("Very likely")
    expect(page.locator(".reason", has_text="right of")).to_contain_text("Unlikely")


@pytest.mark.parametrize(
    ("box_score", "count", "helmet", "relation"),
    [
        (0.45, 0.9, "Likely", "Likely"),
        (0.3, 0.9, "Possible", "Possible"),
        (0.9, 0.1, "Very likely", "Unlikely"),
    ],
)
def test_a_relation_is_no_surer_than_its_things(page, site, gallery, box_score, count, helmet, relation):
    def with_these_scores(route):
        answer = route.fetch().json()
        for hit in answer["hits"]:
            first, flag = hit["matches"][:2]
            hit["matches"] = [first | {"score": box_score}, flag | {"score": 0.9}, flag | {"score": 0.1}]
            hit["relations"][0]["score"], hit["conditions"][0]["score"] = 1, count
        route.fulfill(body=json.dumps(answer))

    page.route("**/api/search", with_these_scores)
    page.goto(f"{site}?all=1&q=a helmet right of two flags&photo={gallery.ids[gallery.upright]}")
    expect(statements(page).nth(1)).to_have_text("two flags1 found, 1 doubtful")
    verdicts = page.locator(".reason .verdict")
    assert (verdicts.first.text_content(), verdicts.last.text_content()) == (helmet, relation)


def test_search_from_a_hit_and_from_a_region(page, site, gallery):
    page.goto(f"{site}?q={QUERY}&photo={gallery.ids[gallery.upright]}")
    button(page, "Same arrangement").click()
    expect(page.locator("#reading .frame")).to_be_visible()
    assert page.locator("#reading .phrase").all_inner_texts()[:2] == ["a helmet", "a flag"]
    found = places(tile(page, "turned.jpg").locator(".frame"))
    assert min(overlap(found[0], HELMET), overlap(found[1], FLAG)) > 0.6
    tiles(page).first.click()
    expect(page.locator(".score")).to_contain_text("No. 1")  # such a score only ranks
    assert "%" not in page.locator("#grid").text_content() + page.locator("#details").text_content()

    page.go_back()
    page.go_back()
    expect(page.locator(".score")).to_contain_text("%")
    drag(page.locator("#pane .frame"), FLAG)
    expect(page.locator("#reading .frame .box")).to_have_count(1)
    assert_boxes_on(tile(page, "turned.jpg").locator(".frame"), [FLAG])


def test_fingers_swipe_tap_reasons_and_drag_a_region(phone, site):
    phone.goto(f"{site}?q={QUERY}")
    expect(tiles(phone).first).to_be_visible()
    first, second = names(phone).all_text_contents()[:2]
    tile(phone, first).tap()
    button(phone, "Download").scroll_into_view_if_needed()
    assert phone.locator("#details").evaluate("details => details.scrollTop") > 0
    slide(phone.locator("#pane"), (0.8, 0.8, 0.3, 0.8))
    expect(phone.locator("#details h2")).to_have_text(second)
    expect(phone.locator("#details h2")).to_be_in_viewport(ratio=1)

    phone.get_by_role("button", name=re.compile("^a flag")).tap()
    expect(phone.locator("#pane .pointed")).to_be_in_viewport(ratio=1)
    button(phone, "Search a region").tap()
    slide(phone.locator("#pane .frame"), HELMET)
    expect(phone.locator("#reading .box")).to_have_count(1)
    assert places(phone.locator("#reading .frame"))[0] == pytest.approx(HELMET, abs=0.03)


@pytest.mark.parametrize("pause", [0, 200], ids=["quick", "slow"])
def test_a_double_click_on_close_only_closes(page, site, pause):
    page.goto(f"{site}?q={QUERY}")
    address = page.url
    tiles(page).first.dblclick()
    logo = page.locator("#brand img").bounding_box()
    x, y = logo["x"] + 8, logo["y"] + 16
    assert (
        page.evaluate("([x, y]) => document.elementFromPoint(x, y).closest('button').id", [x, y]) == "close"
    )
    page.mouse.dblclick(x, y, delay=pause)
    expect(page.locator("#viewer")).to_be_hidden()
    tiles(page).first.click()  # the search is still there, and works
    expect(page.locator(".score")).to_be_visible()
    page.go_back()
    expect(page).to_have_url(address)
