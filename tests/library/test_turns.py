import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from modstream.abandoning import AbandonedError, abandoned_when
from modstream.engine import Engine
from modstream.runners.turns import InTurns
from modstream.text.sequences import Sequences
from tests.models import distinct_texts


class Recorder:
    """A window's logit is its first id."""

    def __init__(self, before_turn=lambda: None):
        self.turns, self._before_turn = [], before_turn

    def submit(self, windows):
        self._before_turn()
        self.turns.append(int(windows.ids[0]))
        return lambda: windows.ids[windows.starts, None]


def windows(first, count):
    return Sequences(np.repeat(np.arange(first, first + count), 10), np.full(count, 10))


def test_a_long_text_scores_to_the_last_bit_as_it_does_in_one_piece(monkeypatch):
    texts = ["".join(distinct_texts(150)), "短", "㍿" * 600 + "你就是个蠢货"]
    in_turns = Engine().score(texts, explain=True)
    monkeypatch.setattr("modstream.engine.turn_tokens", lambda _: 10**9)
    whole = Engine().score(texts, explain=True)
    np.testing.assert_array_equal(in_turns.probabilities, whole.probabilities)
    assert in_turns.spans == whole.spans


def test_a_later_caller_finishes_while_a_longer_one_is_still_waiting_for_turns():
    later_has_come = threading.Event()
    recorder = Recorder(lambda: later_has_come.wait(30))
    runner = InTurns(recorder, 20)
    with ThreadPoolExecutor() as pool:
        long = pool.submit(runner.submit(windows(0, 200)))
        later = runner.submit(windows(1000, 4))
        later_has_come.set()
        assert later().ravel().tolist() == [1000, 1001, 1002, 1003]
        assert long.result().ravel().tolist() == list(range(200))
    assert len(recorder.turns) == 102
    assert recorder.turns.index(1000) < recorder.turns.index(198)


def test_abandoned_work_takes_no_more_turns():
    recorder = Recorder()
    with pytest.raises(AbandonedError), abandoned_when(lambda: len(recorder.turns) >= 5):
        InTurns(recorder, 20).submit(windows(0, 200))()
    assert len(recorder.turns) < 10
