"""What the sample measures, and what the trainer gets."""

import csv
import io

import pytest

from modstream.files import FileOptions
from modstream_trainer.cli import main as train
from modstream_trainer.data.reading import read_rows
from modstream_worker.review import exports
from modstream_worker.review.figures import accuracy
from modstream_worker.review.queue import Decision
from tests.review.support import START, add, arrival, waiting


def rows(export, database):
    return list(csv.DictReader(io.StringIO(export(database).decode("utf-8-sig"))))


def decide(queue, choices, **wanted):
    queued = waiting(queue, limit=100, **wanted)
    for post, choice in choices.items():
        queue.decide("ann", Decision(queued[post]["item"], *choice))


def test_the_sample_is_the_same_share_of_every_action():
    drawn = {
        action: [n for n in range(4000) if (a := arrival(n, action, share=0.1)) and a.sampled]
        for action in ("pass", "review", "block")
    }
    assert drawn["pass"] == drawn["review"] == drawn["block"]
    assert 340 < len(drawn["pass"]) < 460


def test_precision_and_recall_count_the_sample_and_nothing_else(database, queue):
    verdicts = [("block", ["ads"]), ("review", ["ads"]), ("review", ["ads", "fraud"]), ("pass",)]
    verdicts += [("pass",), ("review", ["self_harm"])]
    add(database, *(arrival(n, *each, share=1) for n, each in enumerate(verdicts)), arrival(9))
    choices = [("block",), ("pass",), ("block", "fraud"), ("block", "ads"), ("pass",)]
    decide(queue, dict(enumerate([*choices, ("pass", "self_harm")])) | {9: ("pass",)})

    def counts(shares):
        return [share and (share["right"], share["of"]) for share in shares.values()]

    figures = accuracy(database, 0)
    assert counts(figures["all"]) == [(3, 4), (1, 1), (3, 4)]
    assert {name: counts(each) for name, each in figures["categories"].items()} == {
        "ads": [(2, 3), (1, 1), (1, 2)],
        "fraud": [(1, 1), None, (1, 1)],
        "self_harm": [(1, 1), None, (1, 1)],
    }
    interval = figures["all"]["recall"]
    assert (interval["low"], interval["high"]) == pytest.approx((0.301, 0.954), abs=0.001)
    assert accuracy(database, START + 4)["counted"] == 2


def test_deciding_flagged_items_first_does_not_inflate_recall(database, queue):
    """Every text is harmful, and the model flags every other one."""
    add(database, *(arrival(n, "review" if n % 2 else "pass", share=1) for n in range(40)))
    decide(queue, dict.fromkeys(range(1, 40, 2), ("block",)), category="ads")
    assert accuracy(database, 0)["counted"] == 0
    decide(queue, dict.fromkeys(range(0, 10, 2), ("block", "ads")))
    figures = accuracy(database, 0)
    assert (figures["drawn"], figures["counted"]) == (40, 10)
    assert figures["all"]["recall"]["share"] == 0.5
    assert [row["id"] for row in rows(exports.sample, database)] == list(map(str, range(10)))


def test_corrections_hold_each_text_once_under_a_label_that_the_model_knows(database, queue):
    fields = {"title": "harmless title", "body": "spam body"}
    in_body = [{"kind": "term", "category": "ads", "action": "review", "field": "body"}]
    add(
        database,
        arrival(1, text="twice"),
        arrival(2, text="twice"),
        arrival(3, text=fields, reasons=in_body),
        arrival(4, "review", ["sensitive"], scores={"sensitive": 0.7}),
        arrival(5, "review", ["only in the policy"]),
        arrival(6, "review", ["self_harm"]),
        arrival(7, text=None),
        arrival(8, text=fields, share=1),
        arrival(9),
    )
    decide(queue, dict.fromkeys([1, 3, 4, 5, 7, 8], ("block",)) | {6: ("pass", "self_harm")})
    decide(queue, {2: ("pass", "ads")})
    assert sorted((r["text"], r["label"]) for r in rows(exports.corrections, database)) == [
        ("spam body", "ads"),
        ("text 4", "sensitive"),
        ("text 5", "sensitive"),
        ("text 6", "self_harm"),
        ("twice", "normal"),
    ]
    [sampled] = rows(exports.sample, database)
    assert (sampled["text"], sampled["label"]) == ("harmless title\nspam body", "ads")


def test_no_cell_can_run_as_a_formula(database, queue):
    cells = ["=1+1", "+1", "-2", "@SUM(1)", "\t=1", "\r\n =1", "＝1", '",=1', "a\n=1"]
    add(database, *(arrival(n, text=c, id=c, surface=c) for n, c in enumerate(cells)))
    for cell, item in waiting(queue).items():
        queue.decide("=ann", Decision(item["item"], "pass", note=cell))
    exported = rows(exports.corrections, database)
    assert sorted(row["text"].removeprefix("'") for row in exported) == sorted(cells)
    starts = {cell.lstrip()[:1] for row in exported for cell in row.values()}
    assert not starts & set("=+-@＝")


def test_the_trainer_fits_thresholds_to_the_sample(database, queue, tmp_path, capsys):
    texts = {"@小明 你就是个蠢货": "abuse", "加微信领优惠券": "ads", "+1，今天天气真好": None}
    add(database, *(arrival(n, text=text, share=1) for n, text in enumerate(texts)))
    decide(queue, {n: ("block" if c else "pass", c) for n, c in enumerate(texts.values())})
    (file := tmp_path / "sample.csv").write_bytes(exports.sample(database))
    assert [row.text for row in read_rows([file], FileOptions())] == list(texts)
    assert train(["thresholds", str(file)]) == 0
    assert "review_at" in capsys.readouterr().out
