"""The main journey in Firefox. Playwright cannot drive a stock Firefox, so Selenium does."""

import shutil

import pytest
from browsing import QUERY
from gallery import FLAG, HELMET, fractions, overlap
from selenium import webdriver
from selenium.common.exceptions import StaleElementReferenceException
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.wait import WebDriverWait
from servers import free_ports

FIREFOX, DRIVER = shutil.which("firefox-esr"), shutil.which("geckodriver")
pytestmark = pytest.mark.skipif(not (FIREFOX and DRIVER), reason="needs firefox-esr and geckodriver")

TURNED_OFF = [
    "app.normandy.enabled",
    "app.update.enabled",
    "browser.region.update.enabled",
    "browser.safebrowsing.downloads.enabled",
    "browser.safebrowsing.malware.enabled",
    "browser.safebrowsing.phishing.enabled",
    "datareporting.healthreport.uploadEnabled",
    "datareporting.policy.dataSubmissionEnabled",
    "datareporting.usage.uploadEnabled",
    "dom.push.connection.enabled",
    "extensions.update.enabled",
    "media.gmp-manager.updateEnabled",
    "network.captive-portal-service.enabled",
    "network.connectivity-service.enabled",
    "network.proxy.allow_bypass",
    "network.proxy.failover_direct",
    "toolkit.telemetry.enabled",
    "toolkit.telemetry.unified",
]


@pytest.fixture
def firefox(monkeypatch):
    """Its background traffic is off. Whatever is left finds no names, and a proxy that is not there."""
    options = webdriver.FirefoxOptions()
    options.binary_location = FIREFOX
    options.add_argument("--headless")
    monkeypatch.setenv("no_proxy", "*")  # for Selenium's own requests to the driver
    options.preferences.update(dict.fromkeys(TURNED_OFF, False))
    options.preferences.update(
        {
            "network.dns.disabled": True,
            "network.trr.mode": 5,
            "network.proxy.type": 1,
            "network.proxy.socks": "127.0.0.1",
            "network.proxy.socks_port": free_ports(1)[0],
        }
    )
    # Given the driver's path, Selenium does not run its manager, which downloads programs and reports usage.
    with webdriver.Firefox(options, webdriver.FirefoxService(DRIVER)) as driver:
        driver.set_window_size(1280, 800)
        driver.implicitly_wait(30)
        yield driver


def test_browse_search_open_and_go_back(firefox, site):
    def find(selector):
        return firefox.find_element(By.CSS_SELECTOR, selector)

    def expect_texts(selector, texts):
        def shown(_):
            found = firefox.find_elements(By.CSS_SELECTOR, selector)
            return sorted(each.get_property("textContent") for each in found) == sorted(texts)

        WebDriverWait(firefox, 30, 0.1, [StaleElementReferenceException]).until(shown, selector)

    firefox.get(site)
    find("#years [title^='2023']").click()
    expect_texts(".tile .name", ["turned.jpg"])
    find("#query").send_keys(QUERY, Keys.ENTER)
    expect_texts(".tile .tag", ["a helmet", "a flag"])
    find(".tile a").click()
    expect_texts(".reason .statement", ["a helmet", "a flag", "A helmet right of a flag"])
    picture = find("#pane img + img:not(.loading)").rect
    assert picture["width"] / picture["height"] == pytest.approx(1.2, abs=0.02)
    for box, thing in zip(firefox.find_elements(By.CSS_SELECTOR, "#pane .box"), (HELMET, FLAG), strict=True):
        drawn = box.rect
        x, y = drawn["x"] - picture["x"], drawn["y"] - picture["y"]
        assert overlap(fractions((x, y, x + drawn["width"], y + drawn["height"]), picture), thing) > 0.6

    find("#close").click()
    find("#viewer:not([open])")
    find("#chips .chip").click()
    expect_texts(".tile .name", ["turned.jpg", "upright.jpg"])
    firefox.back()
    expect_texts(".tile .name", ["turned.jpg"])
