"""Whole reviews in Chromium, against the real command on 127.0.0.1."""

import re
import shutil
import signal
import socket
import subprocess
import time
from pathlib import Path

import pandas as pd
import pytest
from playwright.sync_api import expect

from clinaudit import audit
from clinaudit.review import Review
from clinaudit.rules import parse_protocol


def heading(page, text):
    expect(page.locator("[aria-busy=false] h1")).to_contain_text(text)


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


def test_an_audit_by_keyboard_alone(start, session, check_access, audit_run, tmp_path):
    source = ["--results", audit_run, "--cases", audit_run / "cases.csv", "--size", "3"]
    process, (link,) = start(tmp_path / "review.db", *source)
    page = session(link)
    heading(page, "Review of")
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
    assert (process.stdout.read(), process.wait(120)) == ("", 0)


def test_images_with_a_break_a_change_of_mind_and_a_lost_reply(
    start, session, check_access, trust_run, tmp_path
):
    source = ["--results", trust_run, "--cases", trust_run / "cases.csv", "--size", "4"]
    _, (link,) = start(tmp_path / "review.db", *source, "--raters", "Ann")
    page = session(link)

    def rate(case, answer):
        heading(page, f"Case {case} of 4")
        page.get_by_label(answer).check()
        page.get_by_role("button", name="Save").click()

    page.get_by_role("button", name="Start").click()
    expect(page.get_by_role("img")).to_have_count(2)
    expect(page.locator("img").last).to_have_js_property("naturalWidth", 512)
    assert "smith" not in page.inner_text("main")
    check_access(page)
    rate(1, "Yes, I would")
    heading(page, "Case 2")
    page.close()

    page = session(link)
    page.get_by_role("button", name="Carry on").click()
    heading(page, "Case 2")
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


def test_framingham_as_the_papers_rater_scored_it(
    start, session, check_access, heart, examples, tmp_path
):
    source = ["--protocol", examples / "framingham.yaml", "--data", heart]
    _, (link,) = start(tmp_path / "review.db", *source, "--size", "4")
    page = session(link)
    page.get_by_role("button", name="Start").click()
    rows_shown = 0
    for case in (1, 2, 3, 4):
        heading(page, f"Case {case} of 4")
        if page.get_by_text("says: intermediate").count():
            expect(page.get_by_role("row", name="Smoking")).to_contain_text("+3")
            row = page.locator("section", has_text="The table's row where Sex is male")
            expect(row.get_by_role("listitem")).to_have_count(14)
            expect(row.locator("[aria-current]")).to_have_text("15 20%")
            rows_shown += 1
            check_access(page)
        page.get_by_label("Yes, I would").check()
        page.get_by_role("button", name="Save").click()
    answer_as_in_the_paper(page)
    assert rows_shown == 1
    scs = Review(tmp_path / "review.db").analyse()["models"]["Framingham Risk Tool"]["scs"]
    assert scs["score"]["value"] == 0.86


@pytest.fixture
def first_case(serve, session):
    def open_(review, **options):
        serve(review)
        page = session(review.invite("Ann")["Ann"], **options)
        page.get_by_role("button", name="Start").click()
        heading(page, "ase 1 of")
        return page

    return open_


def test_a_risk_stands_beside_its_threshold_and_the_reasons(
    first_case, check_access, audit_run, examples, tmp_path
):
    table = pd.read_csv(audit_run / "cohort.csv")
    options = {"truth": "Outcome", "risks": {"sugar": "sugar_risk"}, "threshold": 0.7}
    result = audit(table, protocol=examples / "diabetes.yaml", cases=True, **options)
    page = first_case(Review.from_results(tmp_path / "review.db", result, size=3))
    glucose = int(re.search(r"\d+", page.get_by_role("row", name="Glucose").inner_text())[0])
    expect(page.get_by_role("row", name="Risk of diabetes")).to_contain_text(f"{glucose / 2:g}%")
    expect(page.get_by_role("row", name="Threshold")).to_contain_text("70%")
    reason = page.locator(".reason", has_text=f"Glucose: {glucose} mg/dL")
    expect(reason).to_contain_text(
        re.compile(r"Protocol. It would .*Model. It follows .* near 140", re.S)
    )
    check_access(page)


def test_three_classes_against_one_are_worded_alike(first_case, tmp_path):
    rules = parse_protocol(
        "format: 1\nordered: true\notherwise: normal\n"
        "rules: [{if: TSH > 4, then: hypo}, {if: TSH < 0.4, then: hyper}]"
    )
    table = pd.DataFrame({"TSH": [0.1] * 3, "truth": ["hypo", "hyper", "normal"], "net": "hyper"})
    options = {"truth": "truth", "positive": "hypo", "predictions": ["net"], "cases": True}
    result = audit(table, protocol=rules, **options)
    page = first_case(Review.from_results(tmp_path / "review.db", result))
    expect(page.get_by_text("The model says: not hypo")).to_be_visible()
    expect(page.get_by_text("It says not hypo, because")).to_be_visible()
    expect(page.get_by_text("Its own answer, hyper, counts here as not hypo.")).to_be_visible()
    assert re.findall("hyper|normal", page.text_content("main")) == ["hyper"]


def test_both_pictures_zoom_and_move_together_and_the_map_fades(first_case, trust_run, tmp_path):
    review = Review.from_results(tmp_path / "r.db", trust_run, cases=trust_run / "cases.csv")
    page = first_case(review, viewport={"width": 1000, "height": 900})
    image, heat_map = (page.get_by_role("group", name=name) for name in ("Image", "Heat map"))
    width = image.bounding_box()["width"]
    page.get_by_label("Zoom").fill("3")
    assert [x.bounding_box()["width"] for x in page.locator("img").all()] == [3 * width] * 3
    assert image.bounding_box()["height"] == width
    expect(heat_map).to_have_js_property("scrollLeft", width)
    box = heat_map.bounding_box()
    page.mouse.move(box["x"] + 200, box["y"] + 200)
    page.mouse.down()
    page.mouse.move(box["x"] + 160, box["y"] + 230)
    page.mouse.up()
    expect(image).to_have_js_property("scrollLeft", width + 40)
    expect(image).to_have_js_property("scrollTop", width - 30)

    page.get_by_label("Map opacity").press("Home")
    expect(page.locator(".map")).to_have_css("opacity", "0")
    assert heat_map.locator("img").first.get_attribute("src") == image.locator("img").get_attribute(
        "src"
    )
    page.get_by_label("Map opacity").fill("40")
    expect(page.locator(".map")).to_have_css("opacity", "0.4")
    expect(page.get_by_text("Not saved yet")).to_be_hidden()


@pytest.fixture
def nginx(tmp_path):
    """Runs the manual's server block in front of a port; returns the address that it serves.

    Only the ports and the certificate's files differ from the manual's.
    """
    executable = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
    if not (executable and shutil.which("openssl")):
        pytest.skip("nginx and openssl are not both installed")
    processes = []

    def run(upstream):
        manual = (Path(__file__).parents[2] / "docs/review.md").read_text("utf-8")
        (block,) = re.findall(r"^server \{.*?^\}", manual, re.S | re.M)
        certificate = "req -x509 -nodes -days 1 -subj /CN=localhost -newkey ec -pkeyopt "
        certificate += "ec_paramgen_curve:P-256 -keyout review.key -out review.crt"
        subprocess.run(["openssl", *certificate.split()], cwd=tmp_path, check=True)
        with socket.create_server(("127.0.0.1", 0)) as free:
            address = f"127.0.0.1:{free.getsockname()[1]}"
        for old, new in [
            ("listen 443", f"listen {address}"),
            ("127.0.0.1:8000", f"127.0.0.1:{upstream}"),
            ("/etc/ssl/", f"{tmp_path}/"),
        ]:
            assert old in block
            block = block.replace(old, new)
        kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        folders = "".join(f"{kind}_temp_path temp_{kind};" for kind in kinds)
        (tmp_path / "nginx.conf").write_text(
            "daemon off; master_process off; pid nginx.pid; error_log error.log warn; events {}\n"
            f"http {{ access_log access.log; {folders}\n{block}\n}}"
        )
        command = [executable, "-p", tmp_path, "-c", "nginx.conf", "-e", "error.log"]
        processes.append(subprocess.Popen(command))
        # nginx writes this file once it listens.
        while not (tmp_path / "nginx.pid").exists():
            assert processes[-1].poll() is None, (tmp_path / "error.log").read_text()
            time.sleep(0.05)
        return f"https://{address}"

    yield run
    for process in processes:
        process.terminate()
        process.wait()


def test_behind_nginx_with_tls(start, nginx, session, trust_run, tmp_path):
    source = ["--results", trust_run, "--cases", trust_run / "cases.csv", "--size", "4"]
    process, (direct,) = start(tmp_path / "review.db", *source)
    review = Review(tmp_path / "review.db")
    link = review.invite("Ann", url=nginx(re.search(r":(\d+)/", direct)[1]))["Ann"]
    page = session(link, ignore_https_errors=True)
    headers = page.reload().headers
    assert headers["server"].startswith("nginx")
    assert "default-src 'none'" in headers["content-security-policy"]
    page.get_by_role("button", name="Start").click()
    longest = "診" * 2000
    for case in (1, 2, 3, 4):
        heading(page, f"Case {case} of 4")
        expect(page.locator(".map")).to_have_js_property("naturalWidth", 512)
        page.get_by_label("Yes, I would").check()
        page.get_by_label("Comment").fill(longest)
        page.get_by_role("button", name="Save").click()
    answer_as_in_the_paper(page)
    assert review.answers["comment"].tolist() == [longest] * 4
    assert review.ratings["score"].tolist() == [0.86]

    process.kill()
    process.wait()
    page.get_by_role("button", name="List of cases").click()
    expect(page.get_by_role("alert")).to_have_text(re.compile("^The server cannot be reached"))
    logs = "".join(log.read_text() for log in tmp_path.glob("*.log"))
    assert "PUT /steps/5" in logs
    assert link.partition("#")[2] not in logs
    assert "temporary file" not in logs
