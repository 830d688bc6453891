import logging
import re
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
import torch

from modstream import Moderator
from modstream.model.bundle import Bundle
from modstream_trainer.models.categories import add_categories
from modstream_trainer.models.model import Model
from modstream_trainer.training.supervised import losses
from tests.trainer import tiny

INSULT, THREAT, PLAIN = "你是蠢货", "我们杀了你", "今天天气不错"
TEACH = "--label-column kind --learning-rate 0.003 --epochs 4"


def categories(verdict):
    return {reason.category for reason in verdict.reasons}


def test_an_unknown_label_adds_no_loss_and_no_gradient():
    logits = torch.tensor([[2.0, -1.0]], requires_grad=True)
    losses("multi-label", logits, torch.tensor([[1.0, torch.nan]])).sum().backward()
    assert logits.grad[0, 0] < 0
    assert logits.grad[0, 1] == 0


def test_widening_leaves_the_old_answers_alone(bundle):
    model = Model.load(bundle)
    before = model.probabilities([INSULT, PLAIN])
    add_categories(model, ["threat"])
    np.testing.assert_allclose(model.probabilities([INSULT, PLAIN])[:, :1], before, atol=1e-6)


def test_a_new_label_becomes_a_category_and_the_old_one_is_kept(train, bundle, comments, caplog):
    caplog.set_level(logging.INFO)
    rows = tiny.comments(200, ("normal", "threat"), seed=1)
    # Labelled only for threats, so "normal" must not teach that insults are harmless.
    rows += [row | {"kind": "normal"} for row in tiny.comments(60, ("insult",), seed=2)]
    tiny.write_csv("threats.csv", rows)
    train(f"fit threats.csv --from {bundle} --rehearse {comments} --out model {TEACH}")
    assert Bundle.open(Path("model")).spec.labels == ("sensitive", "threat")
    insult, threat, plain = Moderator("model").moderate_many([INSULT, THREAT, PLAIN])
    assert categories(insult) == {"sensitive"}
    assert "threat" in categories(threat)
    assert plain.action == "pass"
    lost, flags = re.search(r"sensitive: lost (\d+) of (\d+) flags", train.log).groups()
    assert int(lost) < int(flags) / 10


@pytest.mark.parametrize("label", ["normal", "sensitive"])
def test_two_sided_corrections_teach_a_multi_label_model(train, bundle, comments, label):
    model = Model.load(bundle)
    add_categories(model, ["threat"])
    model.save(Path("wide"))
    word = "蠢货电影" if label == "normal" else "吃饭吃饭"
    texts = [start + word for start in ("看", "去看", "我们看", "今天看")]
    tiny.write_csv("fixes.csv", [{"text": text, "label": label} for text in texts])
    train(f"fit fixes.csv --from wide --rehearse {comments} --out model --learning-rate 0.003")
    assert {verdict.label for verdict in Moderator("model").moderate_many(texts)} == {label}


def test_a_rare_new_label_is_taken_for_a_slip(train, bundle):
    Path("fixes.csv").write_text("text,label\na,normal\nb,sensitve\n")
    assert "no category 'sensitve'" in train.refusal(f"fit fixes.csv --from {bundle} --out model")


def test_a_run_that_needs_a_gpu_stops_without_one(train, comments, monkeypatch):
    monkeypatch.setattr(torch, "ones", Mock(side_effect=RuntimeError("driver too old")))
    line = f"fit {comments} --encoder random --device cuda --out model"
    assert "no usable GPU" in train.refusal(line)
