from pathlib import Path

from modstream.model.bundle import Bundle


def test_a_student_learns_its_teachers_answers_without_labels(train, bundle, comments):
    size = "--layers 1 --width 16 --feed-forward 16 --filters 8"
    schedule = "--epochs 8 --batch-size 16 --learning-rate 0.005"
    printed = train(f"distill {comments} --teacher {bundle} --out small {size} {schedule}")
    assert "of 20 texts that it was not trained on" in printed
    assert Bundle.open(Path("small")).spec.architecture.layers == 1
    assert train.figures(f"evaluate {comments} --model small")["accuracy"] > 0.9
