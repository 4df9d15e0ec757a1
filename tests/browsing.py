"""What a person does with the page and sees on it, for the tests that drive a browser."""

import re
from io import BytesIO

import numpy as np
import pytest
from gallery import astronaut, overlap
from PIL import Image
from playwright.sync_api import expect

QUERY = "a helmet right of a flag"
PHONE, SIDEWAYS = {"width": 320, "height": 640}, {"width": 640, "height": 320}


def tiles(page):
    """The tiles, once no search is running."""
    return page.locator("#grid[aria-busy=false] .tile")


def tile(page, name):
    return tiles(page).filter(has_text=name)


def names(page):
    return tiles(page).locator(".name")


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def search_box(page):
    return page.get_by_role("combobox", name="Search")


def places(frame, boxes=".box"):
    """Where the boxes are on the screen, in fractions of the frame."""
    area = frame.bounding_box()
    origin, size = np.array([area["x"], area["y"]]), np.array([area["width"], area["height"]])
    drawn = [box.bounding_box() for box in frame.locator(boxes).all()]
    corners = np.array(
        [[(box["x"], box["y"]), (box["x"] + box["width"], box["y"] + box["height"])] for box in drawn]
    )
    return ((corners - origin) / size).reshape(-1, 4)


def assert_shows_astronaut(frame):
    """The screen shows the astronaut upright."""
    expect(frame.locator("img").first).not_to_have_class(re.compile("loading"))
    frame.hover()  # in case it is faded
    shown = Image.open(BytesIO(frame.screenshot())).convert("RGB")
    small = [np.asarray(one.resize((60, 40)), int) for one in (shown, Image.fromarray(astronaut()))]
    assert shown.width / shown.height == pytest.approx(1.2, abs=0.03)
    assert np.corrcoef(small[0].ravel(), small[1].ravel())[0, 1] > 0.6


def assert_boxes_on(frame, things):
    """The screen shows the astronaut upright, and the boxes lie on the `things` in it."""
    assert_shows_astronaut(frame)
    assert min(overlap(*pair) for pair in zip(places(frame), things, strict=True)) > 0.6


def _path(surface, box):
    area = surface.bounding_box()
    points = np.linspace(box[:2], box[2:], 5) * (area["width"], area["height"]) + (area["x"], area["y"])
    return points.tolist()


def drag(surface, box):
    """Drags the mouse from the box's first corner to its second, both in fractions of the surface."""
    first, *_, last = _path(surface, box)
    for point, press in ((first, surface.page.mouse.down), (last, surface.page.mouse.up)):
        surface.page.mouse.move(*point)
        press()


def slide(surface, box):
    """Does the same as `drag`, with a finger."""
    touches = surface.page.context.new_cdp_session(surface.page)
    for kind, (x, y) in zip(["touchStart", *["touchMove"] * 4], _path(surface, box), strict=True):
        touches.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": x, "y": y}]})
    surface.page.wait_for_timeout(100)  # or it is a fling, which the next tap only stops
    touches.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})


def poll_now(page):
    """Lets the page's next look at the server's status happen at once."""
    page.clock.fast_forward(4000)
