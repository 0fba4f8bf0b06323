"""Nobody loses or changes a rating on the page without meaning to."""

import json
import random

from tests.serving.browser import PHONE, expect, linked_ids, rate

LETTERBOXD = "Date,Name,Year,Letterboxd URI,Rating\n"


def stored(page):
    """The ratings by id, oldest first."""
    return dict(
        page.evaluate("JSON.parse(Object.entries(localStorage).find(([k]) => k.startsWith('ratings'))[1])")
    )


def start_with(page, site, ratings):
    page.goto(site)
    key = f"ratings of {page.request.get(f'{site}/api/model').json()['data_set']}"
    page.evaluate(
        "([key, text]) => localStorage.setItem(key, text)", [key, json.dumps(list(ratings.items()))]
    )
    page.reload()
    expect(page.locator("#rated li")).to_have_count(len(ratings))


def upload(page, text):
    file = {"name": "ratings.csv", "mimeType": "text/csv", "buffer": text.encode()}
    page.locator("#export").set_input_files(file)


def undo(page, label):
    page.locator(".undo", has_text=label).get_by_role("button", name="Undo").press("Enter")


def test_an_import_says_what_it_changed_and_can_be_undone(page, site):
    alien = str(page.request.get(f"{site}/api/search?q=alien").json()[0]["item_id"])
    start_with(page, site, {alien: 2, "1": 3})
    upload(page, "shopping,list\nmilk,2\n")
    expect(page.locator("#notice .problem")).to_contain_text("Letterboxd")
    upload(page, f"{LETTERBOXD},Alien,1979,,4.5\n,The Matrix,1999,,5\n,No Such Film,2020,,3\n,Heat,1995,,\n")
    expect(page.locator("#notice")).to_contain_text("Matched 2 of 3 titles")
    expect(page.locator("#notice summary")).to_have_text(["1 not in this catalog", "1 with no rating"])
    expect(page.locator("#undo")).to_contain_text("1 new rating, and 1 of yours changed")
    page.reload()
    undo(page, "ratings.csv")
    assert list(stored(page).items()) == [(alien, 2), ("1", 3)]


def test_the_undo_of_clear_outlives_everything_and_keeps_later_ratings(page, site):
    start_with(page, site, {"1": 5, "2": 4, "3": 3})
    page.get_by_role("button", name="Clear").click()
    page.reload()
    upload(page, f"{LETTERBOXD},The Matrix,1999,,5\n")
    page.get_by_role("button", name="Share").click()
    other_tab = page.context.new_page()
    other_tab.goto(f"{site}/?item=2")
    rate(other_tab.locator(".subject"), 1)
    expect(page.locator("#rated li")).to_have_count(2)
    undo(page, "Cleared 3 ratings")
    assert stored(page).items() >= {"1": 5, "2": 1, "3": 3}.items() and len(stored(page)) == 4


def test_a_removed_rating_returns_to_its_place(page, site):
    ratings = {"1": 5, "2": 4, "3": 3, "4": 2}
    start_with(page, site, ratings)
    page.locator("#rated .remove").nth(1).press("Enter")
    page.keyboard.press("Enter")  # the focus has moved to the next row
    assert list(stored(page)) == ["1", "4"]
    for _ in range(2):
        undo(page, "Removed")
    assert list(stored(page).items()) == list(ratings.items())
    assert linked_ids(page.locator("#rated a")) == ["4", "3", "2", "1"]


def test_a_double_click_is_one_edit(page, site):
    start_with(page, site, {str(item): 4 for item in range(1, 11)})
    page.locator("#rated .remove").first.dblclick(delay=100)
    assert len(stored(page)) == 9
    expect(page.locator("#recommended")).to_have_attribute("aria-busy", "false")
    page.locator("#recommended li").first.get_by_role("button").last.dblclick(delay=200)
    assert len(stored(page)) == 10


def test_a_long_list_shows_all_and_stays_where_it_is(page, site):
    start_with(page, site, {str(item): 4 for item in range(1, 281)})
    row = page.locator("#rated li").nth(250)
    expect(row.get_by_role("link")).to_have_count(1)
    row.scroll_into_view_if_needed()
    position = page.locator("#rated ul").evaluate("list => list.scrollTop")
    rate(row, 2)
    row.locator(".remove").click()
    expect(page.locator("#rated li")).to_have_count(279)
    assert page.locator("#rated ul").evaluate("list => list.scrollTop") == position > 0


def test_a_shared_link_is_short_current_and_changes_nothing_by_itself(page, site):
    chance = random.Random(0)
    start_with(
        page, site, {str(item): chance.randint(1, 10) / 2 for item in chance.sample(range(10**5), 1000)}
    )
    page.get_by_role("button", name="Share").click()
    assert 1000 < len(page.get_by_label("Link to this list").input_value()) < 6000

    start_with(page, site, {"1": 5})
    page.context.grant_permissions(["clipboard-read"])
    page.get_by_role("button", name="Share").click()
    rate(page.locator(".card").first, 4)
    page.get_by_role("button", name="Copy").click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    link, theirs = page.evaluate("navigator.clipboard.readText()"), stored(page)

    start_with(page, site, {"2": 3})
    page.set_viewport_size(PHONE)
    page.goto(link)
    expect(page.get_by_text("From someone else’s 2 ratings")).to_be_in_viewport()
    rate(page.locator("main li.pick").first, 1)
    page.reload()
    own = stored(page)
    assert list(own.values()) == [3, 1]
    page.get_by_role("button", name="Add them to mine").click()
    assert stored(page) == own | theirs
    undo(page, "the link")
    assert stored(page) == own
    page.goto(link[:-5])
    expect(page.get_by_text("cut short")).to_be_visible()
    page.goto(f'{site}/#ratings=[["1",5]]')
    expect(page.get_by_text("From someone else’s 1 rating.")).to_be_visible()


def test_a_failed_or_slow_look_up_loses_nothing(page, site):
    page.route("**/api/items/lookup", lambda route: route.abort(), times=1)
    start_with(page, site, {"1": 5, "999999": 4})
    expect(page.locator("#notice")).to_contain_text("does not answer")
    held = []
    page.route("**/api/items/lookup", lambda route: held.append(route), times=1)
    page.get_by_role("button", name="Try again").click()
    rate(page.locator(".card").first, 4)
    expect(page.locator("#rated summary")).to_have_text("From 3 ratings")
    held[0].continue_()
    expect(page.locator("#rated a")).to_have_count(2)
    expect(page.locator("#rated")).to_contain_text("id 999999, no longer in the catalog")
    assert list(stored(page).values()) == [5, 4, 4]


def test_a_rating_that_cannot_be_stored_does_not_look_accepted(page, site):
    start_with(page, site, {"1": 5})
    page.evaluate("() => { Storage.prototype.setItem = () => { throw new Error('full'); }; }")
    rate(page.locator(".card").first, 4)
    expect(page.get_by_role("alert")).to_contain_text("not saved")
    expect(page.locator("#rated li")).to_have_count(1)
