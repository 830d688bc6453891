"""The console in a real browser, on real Kafka."""

import pytest
from playwright.sync_api import expect

from harness.rig import Rig
from harness.waiting import eventually
from modstream.model.bundle import Bundle
from modstream.moderator import Moderator
from modstream_trainer.cli import main as train
from modstream_worker.stack.examples import examples
from tests.browser import chromium
from tests.review.support import decisions, publish, start_console, verdict

MARKUP = '<img src=x onerror="document.title=1"><b>bold</b>'


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


def open_page(browser, console, **options):
    page = browser.new_page(**{"locale": "en"} | options)
    page.goto(console.url)
    return page


def shows(page, words):
    expect(page.locator("#item")).to_contain_text(words)


def test_a_doubtful_post_is_decided_and_the_retrained_model_agrees(
    browser, kafka, services, tmp_path
):
    doubtful = [
        each
        for each in Moderator().moderate_many([e["text"] for e in examples()], echo=True)
        if each.action == "review"
    ]
    post = {"id": "p1", "text": min(doubtful, key=lambda each: each.score).text}
    repository, retrained = str(tmp_path / "repository"), tmp_path / "retrained"
    assert train(["export", "bundled", "--repository", repository]) == 0
    triton = services.triton(repository=tmp_path / "repository")
    with Rig(kafka, partitions=1, triton__url=triton.address) as rig:
        rig.worker()
        console = start_console(rig)
        rig.send(post, key=b"author")
        eventually(lambda: "evidence is up" in console.log_text())
        page = open_page(browser, console)
        shows(page, post["text"])
        shows(page, "the model's score")
        expect(page.locator(".evidence").first).to_be_visible(timeout=60_000)

        page.keyboard.press("p")
        expect(page.get_by_text("Nothing is waiting")).to_be_visible(timeout=60_000)
        [decision] = eventually(lambda: decisions(rig))
        assert (decision["id"], decision["action"]) == ("p1", "pass")
        assert decision["source"] == rig.verdicts()[0]["source"]
        assert rig.read(rig.decisions)[0].key == b"author"

        page.get_by_role("link", name="Figures").click()
        with page.expect_download() as download:
            page.get_by_role("link", name="Corrections").click()
        download.value.save_as(corrections := tmp_path / download.value.suggested_filename)
        assert train(["fit", str(corrections), "--from", "bundled", "--out", str(retrained)]) == 0
        assert train(["export", str(retrained), "--repository", repository]) == 0

        def verdict_of_new_model():
            rig.send(post)
            rig.wait_until_committed()
            latest = rig.verdicts()[-1]
            return latest["model"] == digest and latest

        digest = Bundle.open(retrained).digest
        assert eventually(verdict_of_new_model, 120)["action"] == "pass"


def test_reviewers_work_by_keyboard_and_markup_stays_text(browser, kafka):
    hostile = f"😀{MARKUP}加微信"
    posts = [
        {"id": MARKUP, "text": hostile},
        {"id": 1, "text": "同一句话"},
        {"id": 2, "text": "同一句话"},
        {"id": 2**63 - 1, "text": "不想活了"},
    ]
    start = hostile.index("加微信")
    term = {"kind": "term", "category": "ads", "action": "review", "rule": MARKUP}
    marked = {"hits": [{"term": MARKUP, "start": start, "end": start + 3}], "reasons": [term]}
    details = [
        marked | {"surface": MARKUP, "kept": {MARKUP: MARKUP, "list": [MARKUP]}},
        {"categories": ["fraud"]},
        {"categories": ["fraud"]},
        {"categories": ["self_harm"]},
    ]
    with Rig(kafka, partitions=1) as rig:
        rig.send(*posts)
        publish(
            rig, (verdict(n, topic=rig.input, id=posts[n]["id"], **details[n]) for n in range(4))
        )
        console = start_console(rig)
        console.wait_for(4)

        page = open_page(browser, console)
        shows(page, "不想活了")
        shows(page, str(2**63 - 1))
        phone = open_page(browser, console, locale="zh-CN", viewport={"width": 360, "height": 700})
        shows(phone, hostile)
        shows(phone, f"广告：命中词表“{MARKUP}”")
        expect(phone.locator(".hit")).to_have_text("加微信")
        assert phone.locator("#item").text_content().count(MARKUP) == 7
        assert phone.evaluate("document.documentElement.scrollWidth") == 360
        phone.locator("#note").fill(MARKUP)
        phone.get_by_role("button", name="拦截：广告").click()
        shows(phone, "同一句话")
        assert phone.locator("img, b").count() == 0
        phone.get_by_role("link", name="记录").click()
        expect(phone.locator("#decisions")).to_contain_text(hostile)
        assert phone.locator("img, b").count() == 0
        assert phone.title() == "modstream review"

        page.keyboard.press("c")
        shows(page, "同一句话")
        page.keyboard.press("n")
        page.keyboard.type("pbs")  # in the note, these keys decide nothing
        page.keyboard.press("Enter")
        page.route("**/v1/decisions", lambda route: route.fulfill(status=502), times=1)
        page.keyboard.press("b")
        expect(page.get_by_role("alert")).to_contain_text("may not be saved")
        page.keyboard.press("b")
        expect(page.get_by_role("status")).to_have_text("Saved: Block: fraud (2)")
        expect(page.get_by_text("Nothing is waiting")).to_be_visible()
        page.keyboard.press("u")
        shows(page, "Decided: Block: fraud")
        page.keyboard.press("4")

        eventually(lambda: len(decisions(rig)) == 6)
        assert {each["id"]: (each["action"], each["category"]) for each in decisions(rig)} == {
            MARKUP: ("block", "ads"),
            1: ("block", "gambling"),
            2: ("block", "gambling"),
            2**63 - 1: ("pass", "self_harm"),
        }
        assert console.ask("/v1/decisions")["items"][0]["decision"]["note"] == "pbs"


def test_slow_and_failed_requests_never_mislead_a_reviewer(browser, kafka):
    with Rig(kafka, partitions=1) as rig:
        rig.send(*({"id": n, "text": f"第{n}条"} for n in range(2)))
        publish(rig, (verdict(n, topic=rig.input, id=n, categories=["fraud"]) for n in range(2)))
        console = start_console(rig)
        console.wait_for(2)
        page = browser.new_page(locale="en")
        page.clock.install()
        page.goto(console.url)
        shows(page, "第0条")
        alert = page.get_by_role("alert")

        page.route("**/v1/backlog", lambda route: route.fulfill(status=502), times=1)
        page.clock.fast_forward(10_000)
        expect(alert).to_contain_text("502")
        page.clock.fast_forward(10_000)
        expect(alert).to_be_hidden()

        page.keyboard.press("p")
        shows(page, "第1条")
        held = []
        page.route("**/v1/decisions", lambda route: held.append(route))
        with page.expect_request("**/v1/decisions"):
            page.keyboard.press("p")
        expect(page.locator("#undo")).to_be_disabled()  # it would reopen the first
        page.route("**/v1/queue*", lambda route: route.fulfill(json={"items": []}))
        held[0].fulfill(status=409)
        expect(page.get_by_text("Nothing is waiting")).to_be_visible()
        for _ in range(2):
            with page.expect_response("**/v1/queue*"):
                page.clock.fast_forward(2_000)
        expect(alert).to_contain_text("not saved")
