"""Drawing and editing a sketch."""

import re

import pytest
from browsing import SIDEWAYS, assert_boxes_on, button, drag, names, places, slide, tile, tiles
from gallery import FLAG, HELMET
from playwright.sync_api import expect


def assert_boxes(page, *boxes):
    assert places(page.locator("#canvas")).tolist() == [pytest.approx(box, abs=0.01) for box in boxes]


def test_sketch_a_layout(page, site):
    page.goto(site)
    button(page, "Sketch").click()
    for label, box in (("flag", FLAG), ("helmet", HELMET)):
        drag(page.locator("#canvas"), box)
        page.keyboard.type(label)
    expect(page.locator("#reading .phrase")).to_have_text(["flag", "helmet"])
    assert set(names(page).all_inner_texts()[:2]) == {"upright.jpg", "turned.jpg"}
    assert_boxes_on(tile(page, "turned.jpg").locator(".frame"), [FLAG, HELMET])
    assert "%" not in page.locator("#grid").text_content()


def test_boxes_move_by_label_or_body_and_every_edit_can_be_undone(page, site):
    small, large = (0.3, 0.3, 0.35, 0.35), (0.2, 0.2, 0.8, 0.8)
    page.goto(f"{site}?sketch=cup=0.3,0.3,0.35,0.35&sketch=table=0.2,0.2,0.8,0.8")
    canvas = page.locator("#canvas")
    expect(tiles(page).first).to_be_visible()
    x0, y0, x1, y1 = places(canvas, ".tag")[0]
    x, y = (x0 + x1) / 2, (y0 + y1) / 2
    drag(canvas, (x, y, x + 0.1, y))
    assert_boxes(page, (0.4, 0.3, 0.45, 0.35), large)
    drag(canvas, (0.6, 0.6, 0.6, 0.7))
    drag(canvas, (0.45, 0.35, 0.55, 0.45))
    edited = (0.4, 0.3, 0.55, 0.45), (0.2, 0.3, 0.8, 0.9)
    assert_boxes(page, *edited)

    canvas.get_by_text("cup").click()
    page.keyboard.press("Backspace")
    expect(page.locator("#reading .phrase")).to_have_text(["table"])
    page.keyboard.type("mug")
    expect(page.locator("#reading .phrase")).to_have_text(["mug", "table"])
    assert_boxes(page, *edited)

    canvas.locator(".box").last.press("Delete")
    expect(page.locator("#reading .phrase")).to_have_text(["mug"])
    button(page, "Clear").click()
    page.keyboard.press("Control+z")
    expect(page.locator("#reading .phrase")).to_have_text(["mug"])
    while button(page, "Undo").is_enabled():
        button(page, "Undo").click()
    expect(page.locator("#reading .phrase")).to_have_text(["cup", "table"])
    assert_boxes(page, small, large)


def test_on_a_phone_held_sideways_it_fits_and_an_edit_shows_the_best_hits(phone, archive):
    phone.set_viewport_size(SIDEWAYS)
    phone.goto(f"{archive.link}&sketch=")
    expect(phone.locator("#canvas")).to_be_in_viewport(ratio=1)
    expect(button(phone, "Add a box")).to_be_in_viewport(ratio=1)
    slide(phone.locator("#canvas"), (0.1, 0.1, 0.5, 0.6))
    phone.get_by_label("Label").fill("dog")
    expect(phone).to_have_url(re.compile("dog"))
    tiles(phone).nth(40).scroll_into_view_if_needed()
    expect(tiles(phone).first).not_to_be_in_viewport()

    phone.locator("#canvas").scroll_into_view_if_needed()
    slide(phone.locator("#canvas"), (0.3, 0.4, 0.6, 0.4))
    assert_boxes(phone, (0.4, 0.1, 0.8, 0.6))
    expect(tiles(phone).first).to_be_in_viewport()
