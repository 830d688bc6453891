import re

import pytest
import transformers

from modstream_trainer.training.adapting import NOT_ASKED, MaskedBatches, Masking
from modstream_trainer.training.loop import Schedule
from tests.trainer import tiny

WORDS = ["今天", "我们", "去", "吃饭", ",", "电影", "不错", "hello"]


@pytest.fixture(scope="module")
def tokenizer(encoder):
    return transformers.AutoTokenizer.from_pretrained(encoder)


def hidden_words(tokenizer, masking):
    """What each of many epochs hides of one text."""
    batches = MaskedBatches(tokenizer, ["".join(WORDS)], masking, 60, Schedule())
    answers = (batches[epoch][2] for epoch in range(80))
    return {tokenizer.decode(row[row != NOT_ASKED]).replace(" ", "") for row in answers}


def test_each_epoch_hides_other_whole_words(tokenizer):
    assert hidden_words(tokenizer, Masking(share=0.01)) == set(WORDS)


def test_n_grams_are_up_to_four_whole_words(tokenizer):
    grams = {"".join(WORDS[at : at + size]) for at in range(8) for size in range(1, 5)}
    found = hidden_words(tokenizer, Masking("n-gram", share=0.01))
    assert found <= grams
    assert found - set(WORDS)


def test_half_of_the_pairs_have_a_second_sentence_from_elsewhere(tokenizer):
    texts = [f"{c * 4}。{c * 4}" for c in tiny.PLAIN]
    batches = MaskedBatches(tokenizer, texts, Masking(next_sentence=True), 60, Schedule())
    ids, _, answers, shuffled = batches[0]
    for row, label in zip(ids.where(answers == NOT_ASKED, answers), shuffled, strict=True):
        first, second, _ = tokenizer.decode(row[1:]).replace(" ", "").split("[SEP]")
        assert first.endswith("。")
        assert (first[0] != second[0]) == label
    assert 0.2 < shuffled.mean() < 0.8


def test_adapting_lowers_the_loss_and_gives_an_encoder_for_fit(train, encoder, comments):
    options = "--masking n-gram --next-sentence --learning-rate 0.003"
    printed = train(f"adapt {comments} --encoder {encoder} --out adapted {options}")
    before, after = map(float, re.search(r"from ([\d.]+) to (\d+\.\d+)", printed).groups())
    assert after < before - 0.5
    assert train.figures(f"fit {comments} --encoder adapted --out model {tiny.QUICK}")["f1"] > 0.9


@pytest.mark.parametrize("family", ["albert", "distilbert", "electra", "roberta"])
def test_other_families_adapt(train, tmp_path, comments, family):
    tiny.checkpoint(tmp_path / "start", family, "AutoModelForMaskedLM")
    assert "Saved" in train(f"adapt {comments} --encoder start --out adapted --epochs 1")


def test_a_bundle_is_not_taken_for_a_hub_name(train, comments, bundle):
    for name in ("bundled", bundle):
        assert "is a bundle" in train.refusal(f"adapt {comments} --encoder {name} --out adapted")
