"""What `modstream-train export` publishes, as a real Triton serves it."""

from contextlib import closing

import numpy as np
import pytest
import torch
import transformers

from modstream_trainer.cli import main
from modstream_trainer.data.samples import sample_texts
from modstream_worker.scoring.triton import TritonScorer
from modstream_worker.settings import TritonSettings
from modstream_worker.telemetry.health import Dependency


def client(triton):
    return closing(TritonScorer(TritonSettings(url=triton.address), Dependency("model")))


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
