"""From the logits of windows to the scores of texts."""

import numpy as np
import pytest

from modstream.model.spec import Architecture, Spec
from modstream.text.sequences import Sequences
from modstream.text.windows import Windowing


def scores(window_logits, **fields):
    """For one text with as many windows as there are rows."""
    windowing = Windowing(0, 1, size=6, overlap=0)
    spec = Spec(Architecture(2, 2, 2, 0), windowing, **fields)
    tokens = 4 * len(window_logits)
    windows = windowing(Sequences(np.zeros(tokens, np.int32), np.array([tokens])))
    return spec.probabilities(spec.text_logits(np.array(window_logits, np.float32), windows))[0]


def test_worst_window_decides_less_the_length_penalty():
    assert scores([[-9], [np.log(3)], [-9]], length_penalty=1) == pytest.approx([0.5])


def test_one_sensitive_window_decides_a_multi_class_text():
    fields = {"task": "multi-class", "labels": ("fine", "threat"), "length_penalty": 0}
    logits = [[9, 0], [0, 5], [9, 0]]
    assert scores(logits, sensitive=("threat",), **fields)[1] > 0.99
    assert scores(logits, sensitive=(), **fields)[0] > 0.98


@pytest.mark.parametrize("overflow", [np.nan, np.inf, -np.inf])
def test_overflow_in_any_window_is_never_a_score(overflow):
    assert np.isnan(scores([[-9], [overflow]])).all()
