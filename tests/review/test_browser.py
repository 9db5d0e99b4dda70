"""Whole reviews in Chromium, against the real command on 127.0.0.1."""

import signal

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from clinaudit.review import Review


@pytest.fixture
def session(browser):
    """Opens a link on a phone's screen, and checks that the page stays with its own server."""
    faults = []

    def open_(link):
        page, (origin, token) = (
            browser.new_page(viewport={"width": 360, "height": 740}),
            link.split("#"),
        )
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("console", lambda m: "Content Security Policy" in m.text and faults.append(m.text))
        page.on("request", lambda r: r.url.startswith((origin, "data:")) or faults.append(r.url))
        page.on("request", lambda r: token in r.url.split("#")[0] and faults.append(r.url))
        page.goto(link)
        return page

    yield open_
    assert faults == []


def check_access(page):
    for summary in page.locator("summary").all():
        summary.click()
    found = Axe().run(page).response["violations"]
    assert [v["id"] for v in found if v["impact"] in ("serious", "critical")] == []
    assert page.evaluate("document.documentElement.scrollWidth <= window.innerWidth")


def heading(page, text):
    expect(page.locator("h1")).to_contain_text(text)


def answer_as_in_the_paper(page):
    heading(page, "Ten statements")
    for statement, rating in zip(page.locator("fieldset").all(), "3555535345", strict=True):
        statement.locator(f"[value='{rating}']").check()
    page.get_by_role("button", name="Save and finish").click()
    heading(page, "Thank you")


def tab_to(page, selector):
    for _ in range(30):
        page.keyboard.press("Tab")
        if page.evaluate("selector => document.activeElement.matches(selector)", selector):
            return
    raise AssertionError(f"the keyboard cannot reach {selector}")


def test_an_audit_by_keyboard_alone(start, session, audit_run, tmp_path):
    source = ["--results", audit_run, "--cases", audit_run / "cases.csv", "--size", "3"]
    process, (link,) = start(tmp_path / "review.db", *source)
    page = session(link)
    expect(page.get_by_role("button", name="Start")).to_be_visible()
    check_access(page)
    tab_to(page, "button")
    page.keyboard.press("Enter")
    for model in "AB":
        for case in (1, 2, 3):
            heading(page, f"Model {model}: case {case} of 3")
            if (model, case) == ("A", 1):
                check_access(page)
            tab_to(page, "[name=rely]")
            page.keyboard.press("Space" if model == "A" else "ArrowDown")
            page.keyboard.press("Enter")
        heading(page, f"Ten statements about model {model}")
        for item in range(1, 11):
            tab_to(page, f"[name=item{item}]")
            page.keyboard.press("ArrowDown")
        page.keyboard.press("Enter")
    heading(page, "Thank you")

    review = Review(tmp_path / "review.db")
    assert review.answers["rely"].tolist() == [1, 1, 1, 0, 0, 0]
    assert review.ratings["score"].tolist() == [0.4, 0.4]
    process.send_signal(signal.SIGINT)
    assert (process.stdout.read(), process.wait(20)) == ("", 0)


def test_images_with_a_break_a_change_of_mind_and_a_lost_reply(start, session, trust_run, tmp_path):
    source = ["--results", trust_run, "--cases", trust_run / "cases.csv", "--size", "4"]
    _, (link,) = start(tmp_path / "review.db", *source, "--raters", "Ann")
    page = session(link)

    def rate(case, answer):
        heading(page, f"Case {case} of 4")
        page.get_by_label(answer).check()
        page.get_by_role("button", name="Save").click()

    page.get_by_role("button", name="Start").click()
    expect(page.locator("img")).to_have_count(2)
    expect(page.locator("img").last).to_have_js_property("naturalWidth", 512)
    assert "smith" not in page.inner_text("main")
    check_access(page)
    rate(1, "Yes, I would")
    heading(page, "Case 2")
    page.close()

    page = session(link)
    page.get_by_role("button", name="Carry on").click()
    page.get_by_role("button", name="Back").click()
    expect(page.get_by_label("Yes, I would")).to_be_checked()
    rate(1, "No, I would not")
    heading(page, "Case 2")
    page.route("**/steps/2", lambda route: route.fetch() and route.abort(), times=1)
    rate(2, "Yes, I would")
    expect(page.get_by_role("alert")).to_contain_text("may not be saved")
    for case in (2, 3, 4):
        rate(case, "Yes, I would")

    heading(page, "Ten statements")
    page.get_by_role("button", name="Save and finish").click()
    check_access(page)
    answer_as_in_the_paper(page)

    review = Review(tmp_path / "review.db")
    assert review.answers["rely"].tolist() == [0, 1, 1, 1]
    assert review.ratings["score"].tolist() == [0.86]
    review.revoke("Ann")
    page.reload()
    expect(page.get_by_role("alert")).to_contain_text("not valid")


def test_framingham_as_the_papers_rater_scored_it(start, session, heart, examples, tmp_path):
    source = ["--protocol", examples / "framingham.yaml", "--data", heart]
    _, (link,) = start(tmp_path / "review.db", *source, "--size", "4")
    page = session(link)
    page.get_by_role("button", name="Start").click()
    for case in (1, 2, 3, 4):
        heading(page, f"Case {case} of 4")
        if page.get_by_text("says: intermediate").count():
            expect(page.get_by_role("row", name="Smoking")).to_contain_text("+3")
            check_access(page)
        page.get_by_label("Yes, I would").check()
        page.get_by_role("button", name="Save").click()
    answer_as_in_the_paper(page)
    scs = Review(tmp_path / "review.db").analyse()["models"]["Framingham Risk Tool"]["scs"]
    assert scs["score"]["value"] == 0.86
