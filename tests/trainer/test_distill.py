from pathlib import Path

import numpy as np

from modstream.model.bundle import Bundle
from modstream.runners.cpu import CpuRunner
from tests.trainer import tiny


def test_a_student_learns_its_teachers_answers_without_labels(train, bundle, comments):
    size = "--layers 1 --width 16 --feed-forward 16 --filters 8"
    schedule = "--epochs 8 --batch-size 16 --learning-rate 0.005"
    printed = train(f"distill {comments} --teacher {bundle} --out small {size} {schedule}")
    assert "of 20 texts that it was not trained on" in printed
    assert Bundle.open(Path("small")).spec.architecture.layers == 1
    assert train.figures(f"evaluate {comments} --model small")["accuracy"] > 0.9


def test_early_exits_change_no_flag_and_no_score_depends_on_its_batch(train, bundle, comments):
    size = "--layers 3 --width 16 --feed-forward 16 --filters 8 --early-exit"
    schedule = "--epochs 12 --batch-size 16 --learning-rate 0.005"
    train(f"distill {comments} --teacher {bundle} --out small {size} {schedule}")
    student = Bundle.open(Path("small"))
    texts = [row["text"] for row in tiny.comments(100, seed=5)]
    windows = student.spec.windows(student.encoder(), texts).tokens
    runner = CpuRunner(student)
    early, full = runner.submit(windows)(), CpuRunner(student, early_exit=False).submit(windows)()
    left = (early != full).ravel()
    assert 20 < left.sum() <= 50
    assert (student.spec.probabilities(full[left]) < student.spec.review_at).all()
    alone = [runner.submit(windows.take(np.array([row])))()[0] for row in range(len(texts))]
    np.testing.assert_allclose(alone, early, atol=1e-4)
    assert len(runner.activations(windows)) == len(windows.ids)
