import json
import shlex

import pytest

from modstream_trainer.cli import main
from tests.trainer import tiny


@pytest.fixture
def train(capsys, caplog, tmp_path, monkeypatch):
    """Runs a `modstream-train` command line in a scratch folder."""
    monkeypatch.chdir(tmp_path)

    class Trainer:
        def __call__(self, line):
            assert main(shlex.split(line)) == 0, capsys.readouterr().err
            return capsys.readouterr().out

        def figures(self, line):
            return json.loads(self(f"{line} --json"))

        def refusal(self, line):
            assert main(shlex.split(line)) == 2
            return capsys.readouterr().err.splitlines()[-1]

        @property
        def log(self):
            return caplog.text

    return Trainer()


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    return tiny.checkpoint(tmp_path_factory.mktemp("encoder"), "bert", "AutoModelForMaskedLM")


@pytest.fixture(scope="session")
def comments(tmp_path_factory):
    return tiny.write_csv(tmp_path_factory.mktemp("data") / "comments.csv", tiny.comments(200))


@pytest.fixture(scope="session")
def bundle(tmp_path_factory, encoder, comments):
    """A BERT-CNN that has learnt `comments`. Tests must not change it."""
    folder = tmp_path_factory.mktemp("models") / "model"
    assert main(shlex.split(f"fit {comments} --encoder {encoder} --out {folder} {tiny.QUICK}")) == 0
    return folder
