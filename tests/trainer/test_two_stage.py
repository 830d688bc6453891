from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.stats import binom

from modstream.engine import Engine
from modstream.model.bundle import FULL_STAGE
from modstream_trainer.cli import main
from modstream_trainer.models.two_stage import allowed_misses, answers, narrowest_band
from tests.models import distinct_texts
from tests.trainer.random_models import random_model


@pytest.fixture
def combine(tmp_path):
    """The small model is a blurred copy of the full one, on another scale."""
    model, texts = random_model(), distinct_texts(1000)
    classifier = model.network.classifier.requires_grad_(False)
    classifier.weight *= 2 / model.logits(texts).std()
    classifier.bias -= model.logits(texts).mean()
    replace(model, spec=replace(model.spec, review_at=0.6, block_at=0.8)).save(tmp_path / "full")
    classifier.weight *= (1 + 0.3 * torch.randn_like(classifier.weight)) / 2
    classifier.bias -= model.logits(texts).mean() + 2
    model.save(tmp_path / "small")
    replace(model, spec=replace(model.spec, sensitive=())).save(tmp_path / "other")
    (tmp_path / "texts.txt").write_text("\n".join(texts), encoding="utf-8")

    def run(*arguments, small="small"):
        folders = {"--small": small, "--full": "full", "--out": "both"}
        paths = [f"{flag}={tmp_path / name}" for flag, name in folders.items()]
        return main(["combine", str(tmp_path / "texts.txt"), *paths, *arguments])

    return run


def test_agreement_holds_on_new_texts_and_most_are_not_sent_on(combine, tmp_path):
    assert combine("--agreement", "0.98") == 0
    texts = distinct_texts(3000)[1000:]
    both, full = (Engine(tmp_path / "both" / stage).score(texts) for stage in ("", FULL_STAGE))
    labels = [answers(scores.model, scores.probabilities) for scores in (both, full)]
    assert (both.model.review_at, both.model.block_at) == (0.6, 0.8)
    assert (labels[0] == labels[1]).mean() >= 0.98
    assert 0.02 < both.escalated.mean() < 0.4
    assert (both.probabilities == full.probabilities)[both.escalated].all()
    assert abs((both.probabilities - full.probabilities).mean()) < 0.02


@pytest.mark.parametrize(
    ("arguments", "small", "message"),
    [
        (["--agreement", "0.999"], "small", "at least 2,995 distinct texts"),
        (["--agreement", "1"], "small", "less than 1"),
        ([], "other", "different labels"),
    ],
)
def test_what_cannot_be_fitted_is_refused(combine, tmp_path, capsys, arguments, small, message):
    assert combine(*arguments, small=small) != 0
    assert message in capsys.readouterr().err
    assert not (tmp_path / "both").exists()


@pytest.mark.parametrize("texts", [299, 1000, 6431])
def test_allowed_misses_are_the_most_that_a_worse_bundle_would_rarely_show(texts):
    allowed = allowed_misses(texts, 0.99)
    assert binom.cdf(allowed, texts, 0.01) <= 0.05 < binom.cdf(allowed + 1, texts, 0.01)


@pytest.mark.parametrize(
    ("allowed", "band"), [(0, (0.125, 0.625)), (1, (0.4375, 0.625)), (9, (0.5, 0.5))]
)
def test_band_leaves_out_the_misses_that_cost_most(allowed, band):
    scores = np.arange(1, 16, dtype=np.float32) / 16
    differs = np.isin(scores, [0.125, 0.4375, 0.625])
    assert narrowest_band(scores, differs, 0.5, allowed) == band
