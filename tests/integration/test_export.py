"""What `modstream-train export` publishes, as a real Triton serves it."""

import re
import shlex
import subprocess
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers

from modstream.files import read_records
from modstream.model.bundle import Bundle, bundled_model
from modstream_trainer.cli import main
from modstream_trainer.data.samples import sample_texts
from modstream_worker.scoring.triton import TritonScorer
from modstream_worker.settings import TritonSettings
from modstream_worker.telemetry.health import Dependency
from tests.rig import MODSTREAM
from tests.waiting import eventually

ROOT = Path(__file__).parents[2]


def client(triton):
    return closing(TritonScorer(TritonSettings(url=triton.address), Dependency("model")))


def documented_commands():
    page = (ROOT / "docs/feedback.md").read_text("utf-8")
    return "".join(re.findall(r"```sh\n(.*?)```", page, re.DOTALL)).splitlines()


def test_the_feedback_walk_through(services, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("examples").symlink_to(ROOT / "examples")
    steps = iter(documented_commands())

    def step(expected):
        line, _, output = next(steps).partition(" > ")
        program, *words = shlex.split(line)
        assert words[0] == expected
        if program == "modstream":
            return subprocess.check_output([*MODSTREAM, *words], text=True)
        assert main(words) == 0  # in this process, which has already paid for importing torch
        printed = capsys.readouterr().out
        if output:
            Path(output).write_text(printed, "utf-8")
        return printed

    corrections = list(read_records(Path("examples/feedback/corrections.csv")))
    wanted = np.array([row.get("correction") == "sensitive" for row in corrections])

    def mistakes_once_serving(bundle):
        digest = Bundle.open(bundle).digest
        eventually(lambda: scorer.model().digest == digest)
        scores = scorer.score([row.text for row in corrections])
        return ((scores.probabilities[:, 0] >= scores.model.review_at) != wanted).sum()

    step("export")
    with client(services.triton(repository=Path("runs/repository"))) as scorer:
        before = mistakes_once_serving(bundled_model())
        assert "surface = chat" in step("evaluate")
        step("fit")
        step("evaluate")
        assert "block_at" in step("thresholds")
        assert '"after"' in step("compare")
        step("export")
        assert mistakes_once_serving(Path("runs/corrected")) <= before // 2 < before
        step("export")
        assert mistakes_once_serving(bundled_model()) == before
    assert next(steps, None) is None


@pytest.mark.slow
def test_toxic_bert_scores_as_in_transformers(services, tmp_path):
    name, texts = "unitary/toxic-bert", sample_texts()
    assert main(["export", name, "--repository", str(tmp_path / "repository")]) == 0
    with client(services.triton(repository=tmp_path / "repository")) as scorer:
        served = scorer.score(texts)

    theirs = transformers.AutoModelForSequenceClassification.from_pretrained(name)
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    with torch.no_grad():
        logits = torch.cat(
            [theirs(**tokenizer(text, return_tensors="pt")).logits for text in texts]
        )
    assert served.model.sensitive == tuple(theirs.config.id2label.values())
    gap = np.abs(served.probabilities - logits.sigmoid().numpy()).max()
    print(f"largest gap over {len(texts)} texts: {gap:.5f}")
    assert gap < 0.01
