import csv
import random
import shutil

import pytest

from recsys_spark.cli import run
from tests.serving.server import serving

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]
PRODUCTS = {
    "tea/green 100g": "Green tea",
    "007": "Kettle",
    "7": "Teapot",
    "50% off?#1&2": "Strainer",
    "crème": '<script>window.injected = true</script><img src=x onerror="window.injected = true">',
    **{f"mug-{number}": f"Mug number {number}" for number in range(15)},
}


@pytest.fixture(scope="session")
def films(spark, tmp_path_factory):
    """A model of the built-in sample."""
    folder = tmp_path_factory.mktemp("films") / "model"
    run(["build", "--out", str(folder)])
    return folder


@pytest.fixture(scope="session")
def shop(spark, tmp_path_factory):
    """A model of purchases: awkward text ids, and no ratings, years or genres."""
    folder = tmp_path_factory.mktemp("shop")
    chance = random.Random(0)
    with (folder / "orders.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(
            [("user_id", "item_id", "title")]
            + [
                (f"eu/buyer {n}", *product)
                for n in range(60)
                for product in chance.sample(list(PRODUCTS.items()), 6)
            ]
        )
    run(["build", "--data", str(folder / "orders.csv"), "--out", str(folder / "model")])
    return folder / "model"


@pytest.fixture(scope="session")
def long_ids(spark, tmp_path_factory):
    """Neighbors and nothing else, for three ids that a float cannot tell apart."""
    folder = tmp_path_factory.mktemp("long_ids")
    rows = [f"{user},{2**62 + item},{1 + (user + item) % 5}" for user in range(9) for item in range(3)]
    (folder / "ratings.csv").write_text("\n".join(["user_id,item_id,rating", *rows]))
    run(["neighbors", "--data", str(folder / "ratings.csv"), "--out", str(folder / "model")])
    return folder / "model"


@pytest.fixture(scope="session")
def served():
    """`with served(folder) as address`: a real server on a free loopback port."""
    return serving


@pytest.fixture(scope="session")
def repeat_shop(spark, tmp_path_factory):
    """A model of orders over a month, many of them of the same item again."""
    folder, chance = tmp_path_factory.mktemp("repeat_shop"), random.Random(0)
    rows = [
        f"{user},p{user % 4 + chance.randrange(5)},2024-03-{day:02}"
        for user in range(30)
        for day in range(1, 31, 3)
    ]
    (folder / "orders.csv").write_text("\n".join(["user_id,item_id,date", *rows]))
    run(["build", "--data", str(folder / "orders.csv"), "--out", str(folder / "model")])
    return folder / "model"


@pytest.fixture(scope="module")
def browser():
    from tests.serving.browser import expect, playwright

    if not CHROMIUM:
        pytest.skip("no Chromium on PATH: apt-get install chromium")
    expect.set_options(timeout=20_000)
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=CHROMIUM, args=[*OFFLINE, "--disable-gpu"])


@pytest.fixture(scope="module")
def site(films, served):
    with served(films) as address:
        yield address


@pytest.fixture
def page(browser):
    """Any test fails if a script does, or if the page asks another host for anything."""
    faults = []
    with browser.new_context(viewport={"width": 1280, "height": 900}) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on(
            "console",
            lambda message: "Content Security Policy" in message.text and faults.append(message.text),
        )
        page.on(
            "request",
            lambda request: request.url.startswith("http://127.0.0.1:") or faults.append(request.url),
        )
        yield page
    assert not faults
