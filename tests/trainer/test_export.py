import shutil
from pathlib import Path

import pytest

from modstream import Moderator
from modstream.model.bundle import CPU_GRAPH, Bundle
from modstream_trainer.export import repository as exporting
from modstream_trainer.models.model import Model
from tests.trainer import tiny

HOME = Path("repo/modstream")


def entries(folder):
    return sorted(path.name for path in folder.iterdir())


def test_each_export_is_the_next_version(train, bundle):
    train(f"export {bundle} --repository repo")
    (HOME / "1").rename(HOME / "9")
    (HOME / "config.pbtxt").write_text("the operator's own")
    assert "repo/modstream/10" in train(f"export {bundle} --repository repo")
    assert entries(HOME) == ["10", "9", "config.pbtxt"]
    assert entries(HOME / "10") == ["bundle", "model.py"]
    assert Bundle.open(HOME / "10/bundle").digest == Bundle.open(bundle).digest
    assert (HOME / "config.pbtxt").read_text() == "the operator's own"


def test_a_missing_cpu_graph_is_added_to_the_copy(train, bundle, comments):
    Model.load(bundle).save(Path("bare"))
    assert "has no CPU graph" in train.refusal(f"evaluate {comments} --model bare")
    train(f"export bare --repository repo --texts {comments}")
    assert Moderator(HOME / "1/bundle").moderate("你是这个蠢货").label == "sensitive"
    assert CPU_GRAPH not in entries(Path("bare"))


def test_other_files_in_a_bundles_folder_are_not_published(train, bundle):
    shutil.copytree(bundle, "model")
    Path("model/report.html").write_text("users' texts")
    train("export model --repository repo")
    assert entries(HOME / "1/bundle") == entries(bundle)


def test_a_graph_that_strays_from_the_weights_is_refused(train, bundle):
    model = Model.load(bundle)
    model.network.classifier.weight.data *= -1
    model.save(shutil.copytree(bundle, Path("stale")))
    assert "served scores stray" in train.refusal("export stale --repository repo")
    assert not Path("repo").exists()


def test_a_failed_export_leaves_the_repository_as_it_was(train, bundle, monkeypatch):
    train(f"export {bundle} --repository repo")
    copy = shutil.copyfile

    def fill_the_disk(source, target):
        assert (entries(HOME.parent), entries(HOME)) == ([HOME.name], ["1", "config.pbtxt"])
        if Path(target).name == "model.py":
            raise OSError("No space left on device")
        copy(source, target)

    monkeypatch.setattr(exporting.shutil, "copyfile", fill_the_disk)
    assert "No space left" in train.refusal(f"export {bundle} --repository repo")
    assert entries(HOME) == ["1", "config.pbtxt"]


def test_an_unrelated_folder_is_not_taken_for_a_model(train, bundle):
    HOME.mkdir(parents=True)
    assert "is not a Triton model" in train.refusal(f"export {bundle} --repository repo")


@pytest.mark.parametrize(
    ("labels", "problem", "options", "sensitive"),
    [
        (("toxic", "threat"), "multi_label_classification", "", ("toxic", "threat")),
        (("LABEL_0", "LABEL_1"), None, "--sensitive label_1", ("LABEL_1",)),
        (("sad", "glad"), None, "--sensitive none", ()),
    ],
)
def test_a_hugging_face_classifier_is_imported(train, labels, problem, options, sensitive):
    settings = {"id2label": dict(enumerate(labels)), "problem_type": problem}
    tiny.checkpoint("theirs", "bert", "AutoModelForSequenceClassification", **settings)
    if options:
        assert "name the sensitive ones" in train.refusal("export theirs --repository repo")
    train(f"export theirs --repository repo {options}")
    spec = Bundle.open(HOME / "1/bundle").spec
    assert (spec.labels, spec.sensitive) == (labels, sensitive)


def test_a_classifier_with_no_normal_class_left_is_refused(train):
    tiny.checkpoint("theirs", "bert", "AutoModelForSequenceClassification")
    line = "export theirs --repository repo --sensitive label_0 --sensitive label_1"
    assert "would flag everything" in train.refusal(line)
