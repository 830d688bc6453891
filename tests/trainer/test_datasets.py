from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from modstream.errors import InputError
from modstream.text.normalize import Normalizer
from modstream_trainer.data.datasets import Dataset, Parts, divide
from modstream_trainer.data.labels import Labels
from modstream_trainer.data.reading import Row

NORMALIZER = Normalizer()


def dataset(**files):
    rows = [
        Row(text, (str(label),), Path(name), line, {})
        for name, pairs in files.items()
        for line, (text, label) in enumerate(pairs, 1)
    ]
    return Dataset.of(Labels.binary(), rows)


def test_repeats_count_once_and_conflicts_are_settled_and_reported(caplog):
    caplog.set_level("INFO")
    old = [
        ("蠢货", 1),
        ("蠢 貨", 1),
        ("蠢货", 0),
        ("tie", 0),
        ("TIE", 1),
        ("fixed", 1),
        ("fixed", 1),
    ]
    data = dataset(old=old, corrections=[("fixed", 0)]).distinct(NORMALIZER)
    assert [row[:2] for row in data.rows] == [("蠢货", ("1",)), ("fixed", ("0",))]
    assert "5 rows repeat" in caplog.text
    assert "3 texts have conflicting labels; 1 with no majority" in caplog.text
    assert "old line 4: 0; old line 5: 1" in caplog.text


def test_the_split_is_stratified_and_follows_the_seed():
    data = dataset(a=[(f"text {i}", int(i < 100)) for i in range(1000)])
    parts = data.split((7, 2, 1), seed=0)
    assert [(len(p), p.targets.sum()) for p in parts] == [(700, 70), (200, 20), (100, 10)]
    assert parts[1].texts == data.split((7, 2, 1), 0)[1].texts != data.split((7, 2, 1), 1)[1].texts


pairs = st.lists(st.tuples(st.text("aAａ货貨\u200b", min_size=1, max_size=3), st.integers(0, 1)))


@settings(derandomize=True, deadline=None, max_examples=60)
@given(pairs, pairs, pairs)
def test_no_text_is_in_two_parts(train, test, validation):
    filler = [(f"text {i}", i % 2) for i in range(10)]
    given = Parts(dataset(a=train + filler), dataset(b=test), dataset(c=validation))
    parts = divide(given, (7, 2, 1), NORMALIZER, 0)
    homes = Counter(text for part in parts for text in set(map(NORMALIZER, part.texts)))
    assert set(homes.values()) == {1}
    assert not test or parts.test.texts == [text for text, _ in test]


def test_class_weights():
    data = dataset(a=[("a", 0), ("b", 0), ("c", 0), ("d", 1)])
    assert data.weights(["balanced"]) == pytest.approx([2 / 3] * 3 + [2])
    assert data.weights(["sensitive=5"]) == pytest.approx([0.5] * 3 + [2.5])
    with pytest.raises(InputError, match="a class among normal, sensitive"):
        data.weights(["threat=2"])


def test_an_unknown_label_is_named_with_its_line():
    with pytest.raises(InputError, match="a line 2: the label 'maybe' is neither"):
        dataset(a=[("a", 0), ("b", "maybe")])
