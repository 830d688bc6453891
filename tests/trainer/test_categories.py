import logging
import re
from dataclasses import replace
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
import torch

from modstream import Moderator
from modstream.model.bundle import Bundle
from modstream_trainer.data.samples import sample_texts
from modstream_trainer.models.categories import add_categories
from modstream_trainer.models.model import Model
from modstream_trainer.training import continuing
from modstream_trainer.training.exits import add_exits
from modstream_trainer.training.rehearsal import Rehearsal
from modstream_trainer.training.supervised import Examples, losses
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


def test_only_harmless_samples_count_against_a_new_category(bundle):
    corrections = Examples([THREAT], np.array([[np.nan, 1]], np.float32))
    examples = Rehearsal(Model.load(bundle), corrections, [], [], seed=0).examples
    against = {
        text for text, row in zip(examples.texts, examples.targets, strict=True) if not row[1]
    }
    assert len(against) > 100
    assert against <= set(sample_texts(only_harmless=True))
    assert "I will find you and I will kill you." not in against


def test_a_new_threshold_ignores_rows_of_files_that_do_not_name_it(train, bundle, monkeypatch):
    monkeypatch.setattr(continuing, "fit_thresholds", spy := Mock(return_value=None))
    tiny.write_csv("threats.csv", tiny.comments(60, ("normal", "threat"), seed=1))
    tiny.write_csv("dev.csv", named := tiny.comments(20, ("normal", "threat"), seed=2))
    tiny.write_csv("other.csv", [{"text": INSULT, "kind": "sensitive"}])
    data = "threats.csv --validation dev.csv other.csv --label-column kind --sensitive-share 0.1"
    train(f"fit {data} --from {bundle} --out model --epochs 1")
    _, truth, share = spy.call_args.args
    assert (len(truth), share) == (len({row["text"] for row in named}), 0.1)


def test_training_on_never_raises_an_exit_threshold(train, bundle):
    model = Model.load(bundle)
    add_exits(model)
    strict = ((1e-9,),) * len(model.network.exits)
    model.spec = replace(model.spec, exit_below=strict)
    model.save(Path("strict"))
    tiny.write_csv("threats.csv", tiny.comments(60, ("normal", "threat"), seed=1))
    train("fit threats.csv --from strict --label-column kind --out model --epochs 1")
    bars = Bundle.open(Path("model")).spec.exit_below
    assert [each[:1] for each in bars] == list(strict)
    assert all(each[1] > 1e-9 for each in bars)


def test_a_rare_new_label_is_taken_for_a_slip(train, bundle):
    Path("fixes.csv").write_text("text,label\na,normal\nb,sensitve\n")
    assert "no category 'sensitve'" in train.refusal(f"fit fixes.csv --from {bundle} --out model")


def test_a_run_that_needs_a_gpu_stops_without_one(train, comments, monkeypatch):
    monkeypatch.setattr(torch, "ones", Mock(side_effect=RuntimeError("driver too old")))
    line = f"fit {comments} --encoder random --device cuda --out model"
    assert "no usable GPU" in train.refusal(line)
