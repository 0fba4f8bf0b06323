"""The page's main path in Firefox, driven by the geckodriver on PATH."""

import shutil
from pathlib import Path

import pytest

webdriver = pytest.importorskip("selenium.webdriver")
GECKODRIVER, FIREFOX = shutil.which("geckodriver"), shutil.which("firefox")
pytestmark = pytest.mark.skipif(not (GECKODRIVER and FIREFOX), reason="no Firefox and geckodriver on PATH")

OFFLINE = {"network.dns.disabled": True, "network.captive-portal-service.enabled": False}


def test_search_rate_share_and_undo(site):
    options, beside = webdriver.FirefoxOptions(), Path(FIREFOX).with_name("FirefoxApp") / "firefox"
    options.binary_location = str(beside) if beside.exists() else FIREFOX  # conda-forge's is a script
    for argument in ("-headless", "--width=1280", "--height=900"):
        options.add_argument(argument)
    for preference in OFFLINE.items():
        options.set_preference(*preference)
    with webdriver.Firefox(options, webdriver.FirefoxService(GECKODRIVER)) as browser:
        browser.implicitly_wait(20)

        def find(selector):
            return browser.find_element("css selector", selector)

        browser.get(site)
        find(".card")
        find("#query").send_keys("teh matrix", webdriver.Keys.ENTER)
        assert find(".subject h1").text == "The Matrix"
        assert "people rated both" in find("#neighbors li").text
        find(".subject .stars :last-child").click()
        assert "because you liked The Matrix" in find("#recommended li").text
        find("#share").click()
        link = find("#sharing:not([hidden]) input").get_property("value")
        find("#clear").click()
        browser.refresh()
        find("#undo button").click()
        assert find("#rated a").text == "The Matrix"
        browser.get(link)
        find(".shared")
        assert "because they liked The Matrix" in find("main li.pick").text
