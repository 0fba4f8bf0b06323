"""What the page's tests share."""

import pytest

playwright = pytest.importorskip("playwright.sync_api", reason="the page's tests need playwright")
expect = playwright.expect

PHONE = {"width": 360, "height": 720}


def rate(control, stars):
    control.get_by_role("button", name=f"{stars} of 5 stars").click()


def linked_ids(links):
    return links.evaluate_all("links => links.map(link => new URL(link.href).searchParams.get('item'))")
