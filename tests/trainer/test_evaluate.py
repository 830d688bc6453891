from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from sklearn import metrics

from modstream.scoring import NEVER, Category, ModelInfo
from modstream_trainer.data.datasets import Dataset
from modstream_trainer.data.labels import Labels
from modstream_trainer.data.reading import Row
from modstream_trainer.evaluation import report
from modstream_trainer.evaluation.curves import rankings
from modstream_trainer.evaluation.metrics import Evaluation
from tests.trainer import tiny

NAMES = ("a", "b", "c")


def evaluation(labels, values, probabilities):
    model = ModelInfo("digest", labels.task, labels.names, labels.sensitive, 0.7, 0.9)
    rows = [Row(f"text {i}", row, Path("data.csv"), i, {}) for i, row in enumerate(values)]
    return Evaluation(model, Dataset.of(labels, rows), np.array(probabilities, np.float32))


@pytest.mark.parametrize("task", ["multi-class", "multi-label"])
def test_figures_match_scikit_learn(task):
    rng = np.random.default_rng(0)
    scores = rng.random((200, 3))
    if task == "multi-class":
        truth, predicted = rng.integers(3, size=200), scores.argmax(axis=1)
        values = [(NAMES[index],) for index in truth]
    else:
        truth, predicted = rng.random((200, 3)) > 0.5, scores >= 0.7
        values = [tuple(np.array(NAMES)[row]) for row in truth]
    figures = evaluation(Labels(task, NAMES, ()), values, scores).figures()
    expected = metrics.precision_recall_fscore_support(truth, predicted, average="macro")[:3]
    assert [figures[name] for name in ("precision", "recall", "f1")] == pytest.approx(expected)
    assert figures["accuracy"] == pytest.approx(metrics.accuracy_score(truth, predicted))


def test_a_binary_model_is_judged_at_its_own_threshold():
    values = [("1",), ("1",), ("1",), ("0",), ("0",)]
    result = evaluation(Labels.binary(), values, [[0.8], [0.6], [0.75], [0.1], [0.99]])
    assert result.figures()["accuracy"] == 0.6
    assert report.confusion(result)[1] == {"normal": [1, 1], "sensitive": [1, 2]}
    assert [mistake.text for mistake in report.worst_errors(result)] == ["text 4", "text 1"]
    assert rankings(result)[0].roc().figure == pytest.approx(0.5)


def test_a_class_is_the_answer_only_if_the_verdict_is_on_its_side():
    labels = Labels("multi-class", NAMES, ("b", "c"))
    result = evaluation(labels, [("a",), ("b",)], [[0.35, 0.6, 0.05], [0.25, 0.4, 0.35]])
    assert result.figures()["accuracy"] == 1


def test_figures_by_column(train, bundle, comments):
    figures = train.figures(f"evaluate {comments} --model {bundle} --by Kind")
    assert {k: v["rows"] for k, v in figures["by"]["Kind"].items()} == {
        "insult": 100,
        "normal": 100,
    }
    assert "kind = insult" in train(f"evaluate {comments} --model {bundle} --by kind")


def test_a_blank_column_is_not_a_missing_one(train, bundle):
    tiny.write_csv("data.csv", [row | {"kind": ""} for row in tiny.comments(4)])
    assert (
        train.figures(f"evaluate data.csv --model {bundle} --by kind")["by"]["kind"][""]["rows"]
        == 4
    )


def test_the_report_shows_markup_as_text(train, bundle):
    markup = "<script>alert(1)</script>[bold]"
    rows = [{"text": f"蠢货{markup}", "label": 0, "kind": markup}, *tiny.comments(20)]
    tiny.write_csv("data.csv", rows)
    assert "[bold]" in train(f"evaluate data.csv --model {bundle} --by kind --report out.html")
    page = Path("out.html").read_text("utf-8")
    assert "<script" not in page
    assert "蠢货&lt;script&gt;" in page
    assert page.count("<polyline") == 3
    assert page.count('class="marked"') == 2


def with_categories(labels, values, probabilities):
    categories = {"a": Category(0.2, 0.6), "b": Category(0.8, NEVER)}
    model = ModelInfo("digest", "multi-label", ("a", "b"), ("a", "b"), 0.5, 0.9, categories)
    return replace(evaluation(labels, values, probabilities), model=model)


def test_each_category_is_judged_and_marked_at_its_own_thresholds():
    labels = Labels("multi-label", ("a", "b"), ("a", "b"))
    values = [("a",), ("a",), ("b",), ("normal",), ("sensitive",)]
    result = with_categories(labels, values, [[0.3, 0], [0.7, 0], [0, 0.7], [0, 0.6], [0.9, 0]])
    figures = result.figures()
    assert figures["classes"]["a"] == {"rows": 2, "precision": 1, "recall": 1, "f1": 1}
    assert figures["classes"]["b"]["recall"] == 0
    assert (figures["sensitive"]["rows"], figures["sensitive"]["recall"]) == (4, 0.75)
    any_harm, a, b = rankings(result)
    assert any_harm.roc().marks == {"review_at": (0, 0.75), "block_at": (0, 0.5)}
    assert a.precision_recall().marks == {"review_at": (1, 1), "block_at": (0.5, 1)}
    assert [cut.flagged for cut in b.cuts() if cut.threshold in (0.5, 0.7, NEVER)] == [2, 1, 0]


def test_two_sided_labels_measure_a_model_with_categories():
    result = with_categories(Labels.binary(), [("sensitive",), ("normal",)], [[0.3, 0], [0, 0.7]])
    assert result.figures()["accuracy"] == 1


def test_a_policy_is_measured_by_its_actions_in_each_group(train, bundle):
    Path("policy.toml").write_text(
        'review_at = inf\n[[lists]]\nkind = "deny"\nterms = ["电影"]\nsurfaces = ["post"]', "utf-8"
    )
    rows = ["电影,很好,normal,post", ",电影,abuse,post", "很好,电影,sensitive,chat"]
    Path("data.csv").write_text("\n".join(["title,text,label,surface", *rows]), "utf-8")
    line = f"evaluate data.csv --model {bundle} --policy policy.toml --by surface"
    figures = train.figures(line)
    assert figures["actions"]["block"] == {"rows": 2, "sensitive": 1}
    assert figures["by"]["surface"]["chat"]["actions"]["pass"] == {"rows": 1, "sensitive": 1}
    assert figures["by"]["surface"]["chat"]["sensitive"]["false_positive_rate"] is None
    assert "surface = post: block" in train(line)
