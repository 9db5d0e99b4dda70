"""No answer is lost, whatever a rater presses. In Chromium, on two models of two cases each."""

import re

import pytest
from playwright.sync_api import expect

YES, NO = "Yes, I would", "No, I would not"


@pytest.fixture
def review(make_review, serve):
    review = make_review(models=["gradient", "forest"], size=2)
    serve(review)
    return review


@pytest.fixture
def link(review):
    return review.invite("Ann")["Ann"]


@pytest.fixture
def page(session, link):
    """Ann's first case."""
    page = session(link)
    press(page, "Start", "Model A: case 1")
    return page


def at(page, heading):
    expect(page.locator("[aria-busy=false] h1")).to_contain_text(heading)


def button(page, name):
    return page.get_by_role("button", name=name)


def press(page, name, heading):
    """By keyboard, after which the next page need not wait out a double tap."""
    expect(button(page, name)).to_be_enabled()
    button(page, name).press("Enter")
    at(page, heading)


def rate(page, answer, heading):
    page.get_by_label(answer).check()
    press(page, "Save", heading)


def tick(page, ratings):
    for item, rating in enumerate(ratings, 1):
        page.locator(f"[name=item{item}][value='{rating}']").check()


def ticks(page):
    return page.locator(":checked").evaluate_all("all => all.map(input => input.value).join('')")


def to_questionnaire(page):
    rate(page, YES, "case 2")
    rate(page, YES, "Ten statements")


def test_ticks_outlive_back_a_reload_and_a_closed_tab(review, session, link, page):
    to_questionnaire(page)
    tick(page, "514")
    page.get_by_label("Comment").fill("So far.")
    press(page, "Back", "case 2")
    press(page, "Save", "Ten statements")
    assert ticks(page) == "514"
    page.reload()
    at(page, "Ten statements")
    assert ticks(page) == "514"

    tab = session(link, beside=page)
    page.close()
    press(tab, "Go to it", "Ten statements")
    assert ticks(tab) == "514"
    expect(tab.get_by_label("Comment")).to_have_value("So far.")
    expect(tab.get_by_text("Not saved yet")).to_be_visible()
    assert review.ratings.empty
    tick(tab, "5144444444")
    press(tab, "Save", "Model B")
    assert tab.evaluate("localStorage.length") == 0


def test_another_rater_in_the_same_browser_inherits_nothing(review, page):
    page.get_by_label(YES).check()
    page.goto(review.invite("Bo")["Bo"])
    press(page, "Start", "case 1")
    assert ticks(page) == ""
    assert review.answers.empty


@pytest.mark.parametrize("way", ["Back", "List of cases", "the browser's Back"])
def test_a_changed_answer_is_saved_on_leaving(review, page, way):
    to_questionnaire(page)
    press(page, "Back", "case 2")
    page.get_by_label(NO).check()
    if way == "the browser's Back":
        page.go_back()
        at(page, "case 1")
    else:
        press(page, way, "case 1" if way == "Back" else "Your cases")
    assert review.answers["rely"].tolist() == [1, 0]


def test_closing_the_tab_on_a_changed_answer_asks_first(page):
    rate(page, YES, "case 2")
    press(page, "Back", "case 1")
    page.get_by_label(NO).check()
    with page.expect_event("dialog") as asked:
        page.close(run_before_unload=True)
    assert asked.value.type == "beforeunload"
    asked.value.dismiss()
    expect(page.get_by_label(NO)).to_be_checked()


def test_a_change_that_cannot_be_saved_stays_on_show(review, page):
    rate(page, YES, "case 2")
    page.get_by_label(NO).check()
    page.route("**/steps/2", lambda route: route.abort(), times=1)
    page.go_back()
    expect(page.get_by_role("alert")).to_contain_text("may not be saved")
    at(page, "case 2")
    page.go_back()
    at(page, "case 1")
    assert review.answers["rely"].tolist() == [1, 0]


def test_the_controls_wait_for_a_slow_save(review, page):
    held = []
    page.route("**/steps/1", lambda route: held.append(route), times=1)
    page.get_by_label(YES).check()
    with page.expect_request("**/steps/1"):
        button(page, "Save").click()
    expect(page.get_by_role("status")).to_have_text("Saving…")
    expect(page.locator("#page :enabled:not(fieldset)")).to_have_count(0)
    expect(page.locator(".choices")).to_have_css("opacity", "0.5")
    page.get_by_text(NO).click(force=True)
    assert ticks(page) == "yes"
    held[0].continue_()
    at(page, "case 2")
    assert review.answers["rely"].tolist() == [1]


def test_a_double_tap_ticks_nothing_on_the_next_page(page):
    rate(page, YES, "case 2")
    page.get_by_label(YES).check()
    # With the page's clock stopped, the second tap follows at once however slow the machine is.
    page.clock.install(time=0)
    page.clock.pause_at(3600)
    button(page, "Save").tap()
    expect(page.locator("h1")).to_contain_text("Ten statements")
    page.clock.run_for(300)
    box = page.locator(".choices label").first.bounding_box()
    spot = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    page.touchscreen.tap(*spot)
    assert ticks(page) == ""
    page.clock.resume()
    at(page, "Ten statements")
    page.touchscreen.tap(*spot)
    expect(page.locator(":checked")).to_have_count(1)


def test_a_wrong_tick_is_corrected_until_the_review_is_closed(review, page, check_access):
    for heading in ("Model B: case 1", "Thank you"):
        to_questionnaire(page)
        tick(page, "1555555555")
        press(page, "Save", heading)
    press(page, "List of cases", "Your cases")
    button(page, "Ten statements").first.click()
    at(page, "Ten statements about model A")
    assert ticks(page) == "1555555555"
    tick(page, "5")
    press(page, "Save", "Thank you")
    assert review.ratings["score"].tolist() == [1, 0.92]

    page.go_back()
    at(page, "Ten statements")
    tick(page, "2")
    review.close()
    press(page, "Save", "This review is closed")
    expect(page.get_by_role("alert")).to_contain_text("Your answer was not saved")
    check_access(page)
    page.go_back()
    page.reload()
    at(page, "This review is closed")
    assert review.ratings["score"].tolist() == [1, 0.92]
    assert page.evaluate("localStorage.length") == 0


def test_the_browsers_back_and_forward_follow_the_steps(page, link):
    to_questionnaire(page)
    for move, heading in [
        (page.go_back, "case 2"),
        (page.reload, "case 2"),
        (button(page, "Back").click, "case 1"),
        (page.go_back, "Welcome back"),
        (page.go_forward, "case 1"),
        (page.go_forward, "case 2"),
    ]:
        move()
        at(page, heading)
    assert page.url == link


@pytest.mark.parametrize("same_browser", [True, False])
def test_an_old_tab_gets_a_notice_and_replaces_nothing(
    review, session, link, page, check_access, same_browser
):
    newer = session(link, beside=page if same_browser else None)
    press(newer, "Start", "case 1")
    rate(newer, NO, "case 2")
    page.get_by_label("Comment").fill("Mine.")
    page.get_by_label(YES).check()
    button(page, "Save").click()
    expect(page.get_by_role("alert")).to_contain_text("A newer answer")
    expect(page.get_by_label(NO)).to_be_checked()
    assert review.answers["rely"].tolist() == [0]
    check_access(page)
    button(page, "Put back what I entered").click()
    press(page, "Save", "case 2")
    assert review.answers[["rely", "comment"]].to_numpy().tolist() == [[1, "Mine."]]


def test_the_list_jumps_between_the_cases_that_are_open(review, page, check_access):
    press(page, "List of cases", "Your cases")
    expect(page.locator(".steps button")).to_have_text([re.compile("Not answered")] * 2)
    press(page, "Case 2", "Model A: case 2")
    rate(page, NO, "Model A: case 1")
    press(page, "List of cases", "Your cases")
    expect(button(page, "Case 2")).to_have_text("Case 2: <i>ill</i> ✓ You would not rely on it")
    expect(button(page, "Ten statements")).to_have_count(0)
    expect(page.get_by_text("will open when you have finished model A")).to_be_visible()
    check_access(page)
    assert review.answers["step"].tolist() == [2]


def test_a_browser_whose_storage_is_full_still_keeps_and_saves(review, page):
    page.add_init_script("Storage.prototype.setItem = () => { throw new Error('full'); }")
    page.reload()
    at(page, "case 1")
    to_questionnaire(page)
    tick(page, "25")
    press(page, "Back", "case 2")
    press(page, "Save", "Ten statements")
    assert ticks(page) == "25"
    assert page.evaluate("localStorage.length") == 0
    assert review.answers["rely"].tolist() == [1, 1]
