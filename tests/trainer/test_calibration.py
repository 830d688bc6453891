from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from modstream.scoring import NEVER
from modstream_trainer.evaluation.calibration import calibrate
from modstream_trainer.evaluation.traffic import Traffic
from modstream_trainer.models.vectors import vector_model
from modstream_trainer.training.supervised import Examples
from tests.trainer import tiny

SCORES = np.array([0.9, 0.8, 0.7, 0.6, 0.4, 0.3, 0.2, 0.1], np.float32)
TRUTH = np.array([1, 1, 1, 0, 1, 0, 0, 0], bool)


@pytest.mark.parametrize("task", ["multi-label", "multi-class"])
def test_calibration_undoes_overconfidence_and_bias(task):
    texts = [row["text"] for row in tiny.comments(1000)] + ["今天很好" * 100]
    torch.manual_seed(0)
    model = vector_model(texts, outputs=2, kernels=(1,), filters=8)
    model.spec = replace(model.spec, task=task, labels=("a", "b"), sensitive=("a",))
    classifier = model.network.classifier
    classifier.weight.data *= 30
    honest = model.probabilities(texts)
    classifier.weight.data *= 2
    classifier.bias.data += torch.tensor([1.0, -0.5])
    assert np.abs(model.probabilities(texts) - honest).max() > 0.2

    calibrate(model, Examples(texts, honest))
    assert np.abs(model.probabilities(texts) - honest).max() < 0.03


def test_thresholds_meet_a_precision_and_a_review_budget():
    traffic = Traffic(SCORES, TRUTH)
    assert traffic.thresholds(block_precision=1, review_budget=0.25) == (0.35, 0.65)
    assert traffic.for_precision(0.8) == 0.35
    assert traffic.at(0.35) == pytest.approx((5 / 8, 0.8, 1))
    assert Traffic(SCORES, ~TRUTH).for_precision(0.9) == NEVER


def test_mostly_harmless_traffic_gets_higher_thresholds():
    balanced, harmless = Traffic(SCORES, TRUTH), Traffic(SCORES, TRUTH, sensitive_share=0.05)
    assert harmless.best_f1() > 0.6 > balanced.best_f1()
    assert harmless.for_precision(0.8) == 0.65
    assert Traffic(SCORES, TRUTH, np.where(TRUTH, 1, 19)).at(0.35) == pytest.approx(
        harmless.at(0.35)
    )


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.tuples(st.floats(0, 1, width=32), st.booleans())), st.floats(0.01, 0.99))
def test_a_fitted_threshold_keeps_its_promise(rows, goal):
    scores, truth = map(np.array, zip(*rows, (0.5, True), (0.5, False), strict=True))
    traffic = Traffic(scores.astype(np.float32), truth)
    if (threshold := traffic.for_precision(goal)) != NEVER:
        assert truth[scores >= threshold].mean() >= goal - 1e-9
    if (threshold := traffic.for_share(goal)) != NEVER:
        assert (scores >= threshold).mean() <= goal + 1e-9
