"""Videos among the hits, and in the viewer."""

import pytest
from browsing import names, tile
from playwright.sync_api import expect


def open_at_the_cat(page, site, name):
    page.goto(f"{site}?q=a cat&all=1&media=videos")
    expect(names(page)).to_have_count(2)
    assert tile(page, name).locator(".badges").text_content() in ("0:02", "0:03")
    tile(page, name).click()
    expect(page.locator(".moment")).to_have_count(3)
    expect(page.locator(".moment").nth(1)).to_have_attribute("aria-current", "true")


def test_a_video_plays_from_its_moment_and_marks_the_others(page, home_site):
    open_at_the_cat(page, home_site, "playable.webm")
    video, box = page.locator("video"), page.locator("#pane .box").first
    expect(video).to_be_visible()
    start = video.evaluate("video => video.currentTime")
    assert 2 <= start < 4
    expect(box).to_have_css("opacity", "1")

    video.press("Space")
    page.wait_for_function("start => document.querySelector('video').currentTime > start + 0.2", arg=start)
    assert video.evaluate("video => video.played.start(0)") == pytest.approx(start, abs=0.2)
    expect(box).to_have_css("opacity", "0")  # the boxes are those of one moment
    video.press("Space")
    page.locator(".moment").first.click()
    assert video.evaluate("video => video.currentTime") < 2
    video.press("Escape")
    expect(video).to_have_count(0)


def test_a_video_that_cannot_be_played_shows_its_moments(phone, home_site):
    open_at_the_cat(phone, home_site, "old.avi")
    expect(phone.locator("#timeline")).to_contain_text("This browser cannot play this video")
    expect(phone.locator("video")).to_be_hidden()
    last = phone.locator(".moment").last
    last.tap()
    large = last.locator("img").get_attribute("src").replace("small", "large")
    expect(phone.locator(f"#pane img[src='{large}']:not(.loading)")).to_be_visible()
