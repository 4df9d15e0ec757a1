"""The page, in headless Chromium, used as a person uses it."""

import re
import shutil
from io import BytesIO

import numpy as np
import pytest
import standins
from gallery import FLAG, HELMET, MARKUP, astronaut, overlap, serving
from PIL import Image
from playwright.sync_api import expect, sync_playwright

CHROMIUM = shutil.which("chromium")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")

OFFLINE_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
QUERY = "a helmet right of a flag"


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu", *OFFLINE_FLAGS])


@pytest.fixture
def page(browser):
    """Fails a test in which a script fails, raises an alert, or tries to load from elsewhere."""
    faults = []
    with browser.new_context(viewport={"width": 1280, "height": 800}, reduced_motion="reduce") as context:
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("console", lambda message: "Security Policy" in message.text and faults.append(message.text))
        yield page
    assert not faults


def tile(page, name):
    return page.locator("#grid[aria-busy=false] .tile", has_text=name)


def places(frame):
    """Where the boxes are on the screen, in fractions of the picture there."""
    picture = frame.locator("img").last.bounding_box()
    origin, size = np.array([picture["x"], picture["y"]]), np.array([picture["width"], picture["height"]])
    drawn = [box.bounding_box() for box in frame.locator(".box").all()]
    corners = np.array(
        [[(box["x"], box["y"]), (box["x"] + box["width"], box["y"] + box["height"])] for box in drawn]
    )
    return ((corners - origin) / size).reshape(-1, 4)


def assert_boxes_on(frame, things):
    """The screen shows the astronaut upright, and the boxes lie on the `things` in it."""
    expect(frame).not_to_have_class(re.compile("loading"))
    frame.hover()  # in case it is faded
    shown = Image.open(BytesIO(frame.screenshot())).convert("RGB")
    small = [np.asarray(one.resize((60, 40)), int) for one in (shown, Image.fromarray(astronaut()))]
    assert shown.width / shown.height == pytest.approx(1.2, abs=0.02)
    assert np.corrcoef(small[0].ravel(), small[1].ravel())[0, 1] > 0.6
    assert min(overlap(*pair) for pair in zip(places(frame), things, strict=True)) > 0.6


def drag(page, surface, box):
    area = surface.bounding_box()
    for (x, y), button in ((box[:2], page.mouse.down), (box[2:], page.mouse.up)):
        page.mouse.move(area["x"] + x * area["width"], area["y"] + y * area["height"])
        button()


def shade(element, property):
    return element.evaluate("(element, property) => getComputedStyle(element)[property]", property)


@pytest.mark.parametrize(
    ("name", "width"), [("upright.jpg", 1280), ("turned.jpg", 1280), ("turned.jpg", 360)]
)
def test_search_and_open_a_hit(page, site, name, width):
    page.set_viewport_size({"width": width, "height": 800})
    page.goto(site)
    page.get_by_role("searchbox").fill(QUERY)
    page.keyboard.press("Enter")
    expect(page.locator("#reading .clause > *")).to_have_text(["a helmet", "right of", "a flag"])
    expect(page.locator("#marks mark")).to_have_text(["a helmet", "a flag"])
    assert_boxes_on(tile(page, name).locator(".frame"), [HELMET, FLAG])
    chips = [shade(chip, "backgroundColor") for chip in page.locator("#reading .phrase").all()]
    assert [shade(box, "borderColor") for box in tile(page, name).locator(".box").all()] == chips
    assert page.evaluate("document.documentElement.scrollWidth") <= width

    tile(page, name).click()
    expect(page.locator("#details")).to_contain_text(re.compile(rf"{name}.*\d+%.*{QUERY}.*Shares"))
    page.reload()  # the address alone brings it back
    assert_boxes_on(page.locator("#pane .frame"), [HELMET, FLAG])


def test_pointing_at_a_fragment_lights_up_its_regions(page, site):
    def with_a_fragment(route):  # which queries have fragments depends on the heads
        answer = route.fetch().json()
        answer["hits"][0]["fragments"] = [{"fragment": "piece", "boxes": [[60, 50, 300, 400]], "score": 1}]
        route.fulfill(json=answer)

    page.route("**/api/search", with_a_fragment)
    page.goto(f"{site}?q={QUERY}")
    page.locator(".tile").first.click()
    page.get_by_text("piece").hover()
    assert places(page.locator("#pane .frame"))[-1] == pytest.approx((0.1, 0.1, 0.5, 0.8), abs=0.01)


def test_the_reading_shows_a_name_a_place_and_a_date(page, site):
    page.goto(f"{site}?q=Maria, Lisbon, 2021")
    clauses = ["Maria", "personMaría", "placeLisbon", "date2021"]
    expect(page.locator("#reading .clause")).to_have_text(clauses)
    expect(page.locator(".tile .name")).to_have_text(["upright.jpg"])


def test_sketch_a_layout(page, site):
    page.goto(site)
    page.get_by_role("button", name="Sketch").click()
    for label, box in (("flag", FLAG), ("helmet", HELMET)):
        drag(page, page.locator("#canvas"), box)
        page.keyboard.type(label)
    expect(page.locator("#reading .phrase")).to_have_text(["flag", "helmet"])
    assert set(page.locator(".tile .name").all_inner_texts()[:2]) == {"upright.jpg", "turned.jpg"}
    assert_boxes_on(tile(page, "turned.jpg").locator(".frame"), [FLAG, HELMET])

    page.reload()
    drag(page, page.locator("#canvas"), (0.56, 0.7, 0.46, 0.7))  # by the helmet's tag
    expect(page).to_have_url(re.compile(r"helmet%3D0\.4[34]"))
    page.keyboard.press("Delete")
    expect(page.locator("#reading .phrase")).to_have_text(["flag"])


def test_the_keyboard_alone_will_do(page, site):
    page.goto(site)
    expect(page.locator(".tile")).to_have_count(5)
    page.keyboard.type(f"/{QUERY}\n")
    expect(page.locator("#grid .box").first).to_be_visible()
    first, second = page.locator(".tile .name").all_inner_texts()[:2]
    for key in ("ArrowDown", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#details h2")).to_have_text(second)
    page.keyboard.press("ArrowLeft")
    expect(page.locator("#details h2")).to_have_text(first)
    page.keyboard.press("Escape")
    expect(page.locator("#viewer")).to_be_hidden()
    expect(tile(page, first)).to_be_focused()
    assert "photo=" not in page.url


def test_search_from_a_hit_a_region_and_a_file(page, site, gallery):
    page.goto(f"{site}?q={QUERY}&photo={gallery.ids[gallery.upright]}")
    page.get_by_role("button", name="Same arrangement").click()
    expect(page.locator("#reading .frame .box")).to_have_count(2)
    assert_boxes_on(tile(page, "turned.jpg").locator(".frame"), [HELMET, FLAG])

    page.go_back()
    expect(page.locator("#viewer")).to_be_visible()
    drag(page, page.locator("#pane .frame"), FLAG)
    expect(page.locator("#reading .frame .box")).to_have_count(1)
    assert_boxes_on(tile(page, "turned.jpg").locator(".frame"), [FLAG])

    page.locator("#upload").set_input_files(gallery.coffee)
    expect(page.locator(".tile .name").first).to_have_text(MARKUP)


def test_fingers_draw_and_swipe(page, site):
    touches = page.context.new_cdp_session(page)

    def slide(surface, box):
        area = surface.bounding_box()
        points = np.linspace(box[:2], box[2:], 5) * (area["width"], area["height"]) + (area["x"], area["y"])
        for kind, (x, y) in zip(["touchStart", *["touchMove"] * 4], points.tolist(), strict=True):
            touches.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": x, "y": y}]})
        touches.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})

    page.set_viewport_size({"width": 360, "height": 800})
    touches.send("Emulation.setTouchEmulationEnabled", {"enabled": True})
    page.goto(f"{site}?sketch=")
    slide(page.locator("#canvas"), HELMET)
    page.get_by_label("Label").fill("helmet")
    expect(page.locator("#reading .phrase")).to_have_text(["helmet"])
    first, second = page.locator(".tile .name").all_inner_texts()[:2]
    assert {first, second} == {"upright.jpg", "turned.jpg"}
    tile(page, first).click()
    slide(page.locator("#pane"), (0.8, 0.8, 0.3, 0.8))
    expect(page.locator("#details h2")).to_have_text(second)


def test_names_and_queries_stay_text(page, site):
    query = "a dog <img src=x onerror=alert(1)>"
    page.goto(f"{site}?all=1&q={query}")
    expect(tile(page, r"caf\xe9 \x1b[31m\x0a.jpg")).to_be_visible()
    expect(page.get_by_role("searchbox")).to_have_value(query)
    tile(page, MARKUP).click()
    expect(page.locator("#details h2")).to_have_text(MARKUP)
    assert page.locator("img[src=x]").count() == 0


def test_each_dead_end_says_why_and_leads_on(page, site):
    page.goto(f"{site}?q=(dog, left of")
    expect(page.get_by_role("alert")).to_contain_text('a "(" is never closed')

    page.goto(f"{site}?q=a giraffe on a snowboard")
    expect(page.get_by_role("alert")).to_contain_text("Nothing found")
    page.get_by_role("button", name="Show the closest photos").click()
    expect(tile(page, "rocket.jpg")).to_contain_text("Offline")
    tile(page, "rocket.jpg").click()
    expect(page.locator("#details")).to_contain_text("This photo is offline")
    page.get_by_role("button", name="Close").click()

    page.get_by_role("button", name="Filters").click()
    page.get_by_label("Taken from").fill("2022-01-01")
    expect(page.locator(".tile .name")).to_have_text(["turned.jpg"])
    page.get_by_label("Taken from").fill("2030-01-01")
    page.get_by_role("button", name="Clear the filters").click()
    expect(page.locator(".tile")).to_have_count(5)


def test_metadata_filters_suggest_values_and_tags_stay_text(page, site):
    page.goto(site)
    page.get_by_role("button", name="Filters").click()
    expect(page.locator("#keywords option")).to_have_attribute("value", MARKUP)
    page.get_by_label("Place").fill("Lisbn")
    page.get_by_label("Rating").focus()
    expect(page.get_by_role("alert")).to_contain_text('The closest: "Lisbon"')
    page.get_by_role("button", name="Clear the filters").click()
    page.get_by_label("Rating").select_option("4")
    expect(page.locator(".tile .name")).to_have_text(["upright.jpg"])
    tile(page, "upright.jpg").click()
    expect(page.locator("#details")).to_contain_text(f"Keywords: {MARKUP}")


def test_a_signed_in_visitor_scrolls_through_an_index_that_grows(page, tmp_path):
    def add(seeds):
        standins.index(
            [standins.put_photo(tmp_path / f"photos/{n}.png", n) for n in seeds], tmp_path / "index"
        )

    for start in (0, 24, 48):  # few enough at a time that no Ray is started
        add(range(start, start + 24))
    with serving(tmp_path / "index", "--allow-host", "photos.example") as link:
        assert page.goto(link.partition("?")[0]).status == 401
        page.set_viewport_size({"width": 360, "height": 500})
        page.goto(f"{link}&q=a dog&all=1")
        assert "token" not in page.url
        for count in (30, 60, 72):
            expect(page.locator(".tile")).to_have_count(count)
            page.locator("#end").scroll_into_view_if_needed()
        assert len(set(page.locator(".tile .name").all_inner_texts())) == 72

        add([72])
        page.get_by_role("button", name="1 new photo").click()
        expect(page.locator("#fresh")).to_be_hidden()
        page.get_by_role("link", name="home").click()
        expect(page.locator(".tile .name").first).to_have_text("72.png")
