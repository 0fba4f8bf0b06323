"""Exploring on the page."""

import re

from recsys_spark.lookup.model import Model
from tests.serving.browser import PHONE, expect, linked_ids, rate


def test_search_click_rate_and_see_recommendations(page, site, films):
    page.goto(site)
    expect(page.get_by_text("the ratings are simulated")).to_be_visible()
    expect(page.get_by_text("Rate a few films")).to_be_visible()

    page.get_by_role("combobox", name="Search by title").press_sequentially("matr")
    page.get_by_role("option").filter(has_text="1999").first.click()
    expect(page.locator("h1")).to_have_text("The Matrix")
    expect(page.locator("#neighbors li").first).to_contain_text(
        re.compile(r"In common: .*Sci-Fi.*\d+ people rated both")
    )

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
    expect(page.locator("#neighbors li").first).to_contain_text("In common")
    page.get_by_role("combobox", name="Genre").select_option("Comedy")
    expect(page).to_have_url(f"{site}/?item=1&by=content&genre=Comedy")
    page.reload()
    expect(page.get_by_role("combobox", name="Genre")).to_have_value("Comedy")
    expect(page.get_by_role("link", name="Content", exact=True)).to_have_attribute("aria-current", "true")

    page.goto(f"{site}/?user=7")
    expect(page.locator("main li").first).to_contain_text("because they")


def test_typing_in_the_genre_menu_goes_on_and_a_short_list_says_why(page, site):
    page.goto(f"{site}/?item=1")
    page.get_by_role("combobox", name="Genre").focus()
    page.keyboard.type("an", delay=300)  # "a" alone is Action
    expect(page).to_have_url(f"{site}/?item=1&genre=Animation")
    expect(page.get_by_role("combobox", name="Genre")).to_be_focused()
    expect(page.locator("#neighbors li").last).to_contain_text("Animation")
    assert page.evaluate("history.length") == 2
    page.goto(f"{site}/?item=1&genre=Animation&n=90")
    expect(page.locator(".explanation")).to_contain_text(
        re.compile(r"only \d+ films had the genre Animation")
    )
    page.goto(f"{site}/?order=best-rated&genre=Western")
    expect(page.locator(".explanation")).to_contain_text(
        re.compile(r"Western films with at least \d+ ratings")
    )


def test_a_field_leads_to_a_users_list_and_an_unknown_one_is_named(page, site):
    page.goto(site)
    for user, heading in (("7", "User 7"), ("nobody", "Unknown user")):
        page.get_by_label("A user’s list").fill(user)
        page.keyboard.press("Enter")
        expect(page.locator("h1")).to_have_text(heading)
        assert "you" not in page.inner_text("#list").split()


def test_back_restores_the_scroll_position_and_the_pane(page, site):
    page.set_viewport_size(PHONE)
    page.goto(site)
    rate(page.locator(".card").first, 5)
    for rows in (".card", "#recommended li"):
        link = page.locator(f"{rows} a").nth(8)
        link.scroll_into_view_if_needed()
        position = page.evaluate("scrollY")
        link.click()
        expect(page.locator("#neighbors")).to_be_visible()
        assert page.evaluate("scrollY") == 0 < position
        page.go_back()
        expect(link).to_be_in_viewport()
        assert page.evaluate("scrollY") == position
        page.get_by_role("button", name="For you").click()


def test_a_slow_answer_shows_that_it_is_awaited(page, site):
    page.goto(site)
    held = []
    page.route("**/similar?*", lambda route: held.append(route))
    page.locator(".card a").first.click()
    expect(page.locator("#list")).to_have_css("opacity", "0.45")
    held[0].continue_()
    expect(page.locator("#list")).to_have_css("opacity", "1")


def test_trending_buy_again_and_variety_are_offered_where_the_model_has_them(page, site, repeat_shop, served):
    page.goto(f"{site}/?user=7")
    expect(page.locator("main li").first).to_be_visible()
    expect(page.get_by_role("link", name="Buy again")).to_have_count(0)
    with served(repeat_shop) as address:
        page.goto(address)
        page.get_by_role("link", name="Trending").click()
        expect(page.locator(".explanation")).to_contain_text("last 7 days")
        page.goto(f"{address}/?user=1")
        page.get_by_role("link", name="Buy again").click()
        expect(page.locator("main li").first).to_contain_text(re.compile(r"they ordered this \d times"))
        with page.expect_request("**/recommendations?*diversity=0.5*seen=only*"):
            page.locator("main").get_by_label("More variety").check()


def test_empty_and_error_states_say_what_to_do(page, site):
    page.goto(f"{site}/?item=999999")
    expect(page.get_by_role("alert")).to_contain_text("no item with the id")
    page.get_by_role("link", name="Back to the start").click()
    page.get_by_role("combobox", name="Search by title").fill("zzzzqqqq")
    expect(page.get_by_text("No title or id matches")).to_be_visible()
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
    for pane in ("For you", "Explore"):
        page.get_by_role("button", name=pane).click()
        targets = page.locator(":is(button, select, summary, .tabs a, .tags a, .toggle):visible")
        sizes = targets.evaluate_all("all => all.flatMap(one => [one.offsetWidth, one.offsetHeight])")
        assert min(sizes) >= 44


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
        page.get_by_role("button", name="Share").click()
        expect(page.locator("#neighbors li").first).to_contain_text("id ")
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
