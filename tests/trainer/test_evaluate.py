from pathlib import Path

import numpy as np
import pytest
from sklearn import metrics

from modstream.scoring import ModelInfo
from modstream_trainer.data.datasets import Dataset
from modstream_trainer.data.labels import Labels
from modstream_trainer.data.reading import Row
from modstream_trainer.evaluation import report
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
    assert report.charts(result)["roc"][0].figure == pytest.approx(0.5)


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
