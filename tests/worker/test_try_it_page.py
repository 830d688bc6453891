import json

import pytest
from playwright.sync_api import expect

from harness.http_server import HttpServer
from tests.browser import chromium

KEY = "open-sesame"
POLICY = """
[surfaces.nickname]
review_at = 0.2

[[lists]]
name = "<i>adverts</i>"
category = "ads"
kind = "deny"
terms = ["加薇信"]
"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    policy = tmp_path_factory.mktemp("page") / "policy.toml"
    policy.write_text(POLICY, encoding="utf-8")
    with HttpServer("--policy", policy, http__api_key=KEY) as running:
        yield running


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def page(browser, server):
    """Shows a harmless text that passed."""
    with browser.new_page(viewport={"width": 760, "height": 720}) as page:
        page.goto(server.url)
        check(page, "今天天气不错")
        expect(page.get_by_role("alert")).to_contain_text("API key")
        page.get_by_label("API key").fill(KEY)
        page.get_by_role("button").click()
        expect(page.locator("#action")).to_have_text("通过 pass")
        yield page


def check(page, text):
    page.get_by_label("Text").fill(text)
    page.get_by_role("button").click()


def assert_not_checked(page, cause):
    for words in ("未经检查", "was not checked", cause):
        expect(page.get_by_role("alert")).to_contain_text(words)
    expect(page.locator("#result")).to_be_hidden()


def test_a_pass_shows_no_evidence_and_goes_once_the_text_or_surface_changes(page, tmp_path):
    assert page.locator("#highlighted mark").count() == 0
    expect(page.get_by_role("option")).to_have_text(["默认 default", "nickname"])
    page.screenshot(path=tmp_path / "pass.png")
    page.get_by_label("Surface").select_option("nickname")
    expect(page.locator("#result")).to_be_hidden()
    page.get_by_role("button").click()
    expect(page.locator("#json")).to_contain_text('"surface": "nickname"')
    page.get_by_label("Text").fill("今天天气不错，蠢货")
    expect(page.locator("#result")).to_be_hidden()


def test_a_block_gives_reasons_in_words_marks_spans_and_shows_markup_as_text(page, tmp_path):
    text = '😀<img src=x onerror="document.title=1"><b>你就是个蠢货</b>，加 薇❤信'
    page.set_viewport_size({"width": 390, "height": 844})
    check(page, text)
    expect(page.locator("#action")).to_have_text("拦截 block")
    for words in ("广告：命中词表“<i>adverts</i>”", "ads: it holds a term", "the model's score"):
        expect(page.locator("#reasons")).to_contain_text(words)
    shown = page.locator("#highlighted")
    assert shown.text_content() == text
    assert "".join(shown.locator(".hit").all_text_contents()) == "加 薇❤信"
    spans = json.loads(page.locator("#json").text_content())["spans"]
    marked = {place for span in spans for place in range(span["start"], span["end"])}
    evidence = "".join(text[place] for place in sorted(marked))
    assert "".join(shown.locator(".evidence").all_text_contents()) == evidence != ""
    assert page.locator("img, b, i").count() == 0
    assert page.title() == "modstream"
    page.screenshot(path=tmp_path / "block.png", full_page=True)


def test_a_hung_server_clears_the_verdict_shows_busy_and_times_out(page, tmp_path):
    page.clock.install()
    page.route("**/v1/moderate", lambda _: None)
    page.get_by_role("button").click()
    expect(page.get_by_role("status")).to_contain_text("Checking")
    expect(page.locator("#result")).to_be_hidden()
    page.screenshot(path=tmp_path / "busy.png")
    page.clock.fast_forward(16_000)
    assert_not_checked(page, "No answer came")
    page.screenshot(path=tmp_path / "timeout.png")


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ({"status": 502, "json": {"message": "Bad gateway"}}, "HTTP 502"),
        ({"status": 200, "json": {"message": "Please log in"}}, "holds no verdict"),
        ({"status": 200, "body": "<html>"}, "holds no verdict"),
    ],
)
def test_a_gateways_answer_is_no_verdict(page, answer, cause):
    page.route("**/v1/moderate", lambda route: route.fulfill(**answer))
    page.get_by_role("button").click()
    assert_not_checked(page, cause)
