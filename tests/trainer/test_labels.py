import pytest

from modstream.errors import InputError
from modstream.scoring import ModelInfo
from modstream_trainer.data.labels import Labels


def rows(names):
    return [(name,) for name in names.split()] * 3


@pytest.mark.parametrize(
    ("names", "task", "sensitive", "flagged"),
    [
        ("0 1", None, [], "1"),
        ("True false", None, [], "True"),
        ("正常 敏感 Sensitive 0", None, [], "敏感 Sensitive"),
        ("Normal 辱骂", "binary", [], "辱骂"),
        ("0 1", None, ["1"], "1"),
        ("0 1 2", "binary", ["0", "1"], "0 1"),
    ],
)
def test_binary_labels_are_read_and_the_reading_is_told(names, task, sensitive, flagged):
    labels = Labels.infer(rows(names), task, sensitive)
    assert labels.task == "binary"
    assert [name for name in names.split() if labels.target((name,))[0]] == flagged.split()
    assert f"Sensitive: {min(flagged.split())} (3)" in labels.describe(rows(names))


@pytest.mark.parametrize(
    ("names", "task", "sensitive", "classes", "flagged"),
    [
        ("hate Hate hate neither rude", None, [], "hate neither rude", "hate rude"),
        ("0 1", None, ["0"], "0 1", "0"),
        ("10 9 1", None, ["none"], "1 9 10", ""),
        ("good bad", "multi-class", [], "bad good", ""),
        ("0 1 2", None, ["0", "1"], "0 1 2", "0 1"),
    ],
)
def test_classes_are_read(names, task, sensitive, classes, flagged):
    expected = Labels("multi-class", tuple(classes.split()), tuple(flagged.split()))
    assert Labels.infer(rows(names), task, sensitive) == expected


@pytest.mark.parametrize(
    ("values", "sensitive", "message"),
    [
        (rows("positive negative"), [], "name the sensitive ones with --sensitive"),
        (rows("1 2"), [], "name the sensitive ones"),
        (rows("0 1 2"), [], "name the sensitive ones"),
        (rows("0 1"), ["spam"], "'spam' is not among the labels '0', '1'"),
        (rows("1"), [], "needs two classes"),
        ([*rows("normal sensitive"), ("sensitve",)], [], "rows are labelled 'sensitve'"),
    ],
)
def test_labels_of_unclear_meaning_are_refused(values, sensitive, message):
    with pytest.raises(InputError, match=message):
        Labels.infer(values, None, sensitive)


def test_in_a_multi_label_task_normal_means_no_label():
    labels = Labels.infer([("threat", "insult"), ("normal",), ()], None, [])
    assert labels.names == labels.sensitive == ("insult", "threat")
    assert labels.target(("Threat",)).tolist() == [0, 1]
    assert labels.target(("normal",)).tolist() == [0, 0]


def test_a_model_with_categories_can_be_judged_on_yes_or_no_labels():
    model = ModelInfo("", "multi-label", ("insult", "threat"), ("insult", "threat"), 0.5, 0.9)
    assert Labels.of_model(model, rows("0 1"), []).task == "binary"
    assert Labels.of_model(model, rows("threat normal"), []).task == "multi-label"
    assert Labels.of_model(model, rows("threat none"), []).task == "multi-label"


def test_a_mistyped_category_is_the_label_that_gets_the_blame():
    model = ModelInfo("", "multi-class", ("insult", "normal"), ("insult",), 0.5, 0.9)
    labels = Labels.of_model(model, rows("insult normal insutl"), [])
    assert labels.target(("insult",)).tolist() == [1, 0]
    with pytest.raises(InputError, match="'insutl' is not one of 'insult', 'normal'"):
        labels.target(("insutl",))
