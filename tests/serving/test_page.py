"""The page, in the Chromium on PATH."""

import re
import shutil

import pytest

from recsys_spark.lookup.model import Model

playwright = pytest.importorskip("playwright.sync_api", reason="the page's tests need playwright")
expect = playwright.expect

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="no Chromium on PATH: apt-get install chromium")

OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]
PHONE = {"width": 360, "height": 720}


@pytest.fixture(scope="module")
def browser():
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


def rate(control, stars):
    control.get_by_role("button", name=f"{stars} of 5 stars").click()


def linked_ids(links):
    return links.evaluate_all("links => links.map(link => new URL(link.href).searchParams.get('item'))")


def test_search_click_rate_and_see_recommendations(page, site, films):
    page.goto(site)
    expect(page.get_by_text("the ratings are simulated")).to_be_visible()
    expect(page.get_by_text("Rate a few films")).to_be_visible()

    page.get_by_role("combobox", name="Search by title").press_sequentially("matr")
    page.get_by_role("option").filter(has_text="1999").first.click()
    expect(page.locator("h1")).to_have_text("The Matrix")
    expect(page.locator("#neighbors li").first).to_contain_text(re.compile(r"\d\.\d\d.*shared rater"))

    model = Model.open(films)
    matrix = model.resolve("the matrix").item["item_id"]
    neighbors = [str(row["item_id"]) for row in model.similar_rows(matrix, 12)]
    assert linked_ids(page.locator("#neighbors a")) == neighbors

    rate(page.locator(".subject"), 5)
    expect(page.locator("#recommended li").first).to_contain_text(re.compile("because you liked .*Matrix"))
    recommended = [str(row["item_id"]) for row in model.recommend_rows(ratings={matrix: 5})]
    assert linked_ids(page.locator("#recommended a")) == recommended

    rate(page.locator("#recommended li").first, 1)
    expect(page.locator(f"#recommended a[href='?item={recommended[0]}']")).to_have_count(0)

    page.locator("#neighbors a").first.click()
    expect(page).to_have_url(f"{site}/?item={neighbors[0]}")
    page.go_back()
    expect(page.locator("h1")).to_have_text("The Matrix")
    page.reload()
    expect(page.locator("#rated li")).to_have_count(2)


def test_the_keyboard_does_it_all_and_keeps_its_place(page, site):
    page.goto(site)
    expect(page.locator(".card").first).to_be_visible()
    page.keyboard.press("/")
    page.keyboard.type("toy story")
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("Toy Story")

    own_stars = page.locator(".subject .stars button")
    for _ in range(10):
        page.keyboard.press("Tab")
        if own_stars.first.evaluate("star => star === document.activeElement"):
            break
    for key in ["ArrowRight"] * 3 + ["Enter"]:
        page.keyboard.press(key)
    expect(own_stars.nth(3)).to_have_attribute("aria-pressed", "true")

    first_pick = page.locator("#recommended li").first
    first_pick.get_by_role("button").first.focus()
    title = first_pick.get_by_role("link").inner_text()
    page.keyboard.press("5")
    expect(first_pick.get_by_role("link")).not_to_have_text(title)
    expect(first_pick.get_by_role("button").first).to_be_focused()


def test_an_address_restores_its_view(page, site):
    page.goto(f"{site}/?item=1")
    page.get_by_role("link", name="Content", exact=True).click()
    expect(page.locator("#neighbors li").first).to_contain_text("shared term")
    page.get_by_role("combobox", name="Genre").select_option("Comedy")
    expect(page).to_have_url(f"{site}/?item=1&by=content&genre=Comedy")
    page.reload()
    expect(page.get_by_role("combobox", name="Genre")).to_have_value("Comedy")
    expect(page.get_by_role("link", name="Content", exact=True)).to_have_attribute("aria-current", "true")

    page.goto(f"{site}/?user=7")
    expect(page.locator("main li").first).to_contain_text("because")


def test_a_shared_list_leaves_the_visitors_own_ratings_alone(page, site):
    page.goto(site)
    rate(page.locator(".card").first, 5)
    page.get_by_role("button", name="Share").click()
    link = page.get_by_label("Link to this list").input_value()
    rate(page.locator(".card").nth(1), 4)

    page.goto(link)
    expect(page.get_by_role("heading", name="A shared list")).to_be_visible()
    expect(page.locator("#rated li")).to_have_count(1)
    page.get_by_role("button", name="Clear").click()
    page.get_by_role("button", name="Back to mine").click()
    expect(page.locator("#rated li")).to_have_count(2)

    page.get_by_role("button", name="Clear").click()
    page.get_by_role("button", name="Undo").click()
    page.goto(link[:-5])
    expect(page.get_by_text("cut short")).to_be_visible()
    expect(page.locator("#rated li")).to_have_count(2)


def test_ratings_survive_a_visit_on_which_they_could_not_be_looked_up(page, site):
    page.goto(site)
    rate(page.locator(".card").first, 5)
    page.route("**/api/items/lookup", lambda request: request.abort(), times=1)
    page.reload()
    expect(page.locator("#notice")).to_contain_text("does not answer")
    rate(page.locator(".card").nth(1), 4)
    page.reload()
    expect(page.locator("#rated li")).to_have_count(2)


def test_an_export_is_imported_and_another_file_refused(page, site):
    def upload(text):
        page.locator("#export").set_input_files(
            {"name": "ratings.csv", "mimeType": "text/csv", "buffer": text.encode()}
        )

    page.goto(site)
    expect(page.get_by_text("Rate a few films")).to_be_visible()
    upload("shopping,list\nmilk,2\n")
    expect(page.locator("#notice .problem")).to_contain_text("Letterboxd")
    upload("Date,Name,Year,Letterboxd URI,Rating\n,Alien,1979,,4.5\n,No Such Film,2020,,3\n")
    expect(page.locator("#notice")).to_contain_text("Matched 1 of 2 titles")
    expect(page.locator("#notice li")).to_contain_text("No Such Film")
    expect(page.locator("#recommended li").first).to_contain_text("because you liked Alien")


def test_empty_and_error_states_say_what_to_do(page, site):
    page.goto(f"{site}/?item=999999")
    expect(page.get_by_role("alert")).to_contain_text("no item with the id")
    page.get_by_role("link", name="Back to the start").click()
    page.get_by_role("combobox", name="Search by title").fill("zzzzqqqq")
    expect(page.get_by_text("No title matches")).to_be_visible()
    page.keyboard.press("Escape")

    page.route("**/api/**", lambda request: request.abort())
    page.locator(".card a").first.click()
    expect(page.get_by_role("alert")).to_contain_text("does not answer")
    page.unroute("**/api/**")
    page.get_by_role("button", name="Try again").click()
    expect(page.locator("#neighbors li")).to_have_count(12)


def test_a_phone_shows_one_pane_at_a_time_and_never_scrolls_sideways(page, site):
    page.set_viewport_size(PHONE)
    page.goto(f"{site}/?item=1")
    rate(page.locator(".subject"), 5)
    expect(page.locator("#recommended")).to_be_hidden()
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    page.get_by_role("button", name="For you").click()
    expect(page.locator("#recommended li").first).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]


def test_a_shop_has_likes_and_no_talk_of_films_and_its_titles_stay_text(page, shop, served):
    with served(shop) as address:
        page.goto(address)
        page.get_by_role("combobox", name="Search by title").fill("green")
        page.get_by_role("option").first.click()
        expect(page.locator("h1")).to_have_text("Green tea")
        page.goto(f"{address}/?item=crème")
        expect(page.locator("h1")).to_contain_text("<script>window.injected = true</script><img")
        page.locator(".subject").get_by_role("button", name="I like this").click()
        expect(page.locator("#recommended li").first).to_contain_text("<script>")
        assert page.locator("body script, .panes img").count() == 0
        assert not re.search(
            "film|genre|null|undefined|NaN|simulated|rating", page.inner_text("body"), re.IGNORECASE
        )


def test_long_ids_stay_apart_in_a_model_with_only_neighbors(page, long_ids, served):
    with served(long_ids) as address:
        page.goto(f"{address}/?item={2**62}")
        expect(page.locator("#neighbors li")).to_have_count(2)
        assert set(linked_ids(page.locator("#neighbors a"))) == {str(2**62 + 1), str(2**62 + 2)}
        expect(page.locator("#personal")).to_be_hidden()


def test_a_catalog_with_no_ratings_starts_from_the_search_box(page, spark, cli, served, tmp_path):
    (tmp_path / "books.csv").write_text(
        "item_id,title,genres\n1,Emma,Romance\n2,Persuasion,Romance\n3,Dune,Sci-Fi\n"
    )
    cli("content", "--items", tmp_path / "books.csv", "--out", tmp_path / "model")
    with served(tmp_path / "model") as address:
        page.goto(address)
        page.get_by_role("button", name="Search").click()
        page.keyboard.type("emma\n")
        expect(page.locator("#neighbors li")).to_contain_text(["Persuasion"])
        page.goto(f"{address}/?item=3")
        expect(page.get_by_role("heading", name="No neighbors")).to_be_visible()


def test_a_film_links_to_imdb_where_its_id_is_known(page, site):
    def with_imdb_id(route):
        route.fulfill(json={**route.fetch().json(), "imdb_id": "114709"})

    page.route("**/api/items/1?", with_imdb_id)
    page.goto(f"{site}/?item=1")
    expect(page.get_by_role("link", name="IMDb")).to_have_attribute(
        "href", "https://www.imdb.com/title/tt0114709/"
    )
