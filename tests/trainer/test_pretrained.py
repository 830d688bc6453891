import numpy as np
import pytest
import torch
import transformers

from modstream.errors import InputError
from modstream_trainer.models.pretrained import FAMILIES, load_classifier, load_encoder
from modstream_trainer.models.vocabulary import fit_vocabulary
from tests.trainer import tiny

CLASSIFIER = "AutoModelForSequenceClassification"
TEXTS = ["你", "今天天气很好, how are you?", "这个蠢货" * 15]


@pytest.mark.parametrize("family", FAMILIES)
def test_a_classifier_of_each_family_scores_as_in_transformers(tmp_path, family):
    folder = tiny.checkpoint(tmp_path, family, CLASSIFIER, num_labels=3)
    source = getattr(transformers, CLASSIFIER).from_pretrained(folder).eval()
    for weights in source.parameters():  # fresh biases are all 0, and would hide a mix-up
        weights.data += 0.2 * torch.randn_like(weights)
    source.save_pretrained(folder)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    batch = tokenizer(TEXTS, padding=True, return_token_type_ids=False, return_tensors="pt")
    expected = source(**batch).logits.detach().numpy()

    assert np.ptp(expected, axis=0).min() > 0.01
    np.testing.assert_allclose(load_classifier(str(folder)).logits(TEXTS), expected, atol=1e-4)
    assert np.isfinite(load_encoder(str(folder)).logits(TEXTS)).all()


def test_an_encoder_is_not_taken_for_a_classifier(encoder):
    with pytest.raises(InputError, match="not a sequence classifier"):
        load_classifier(str(encoder))


def test_another_architecture_is_refused_by_name(tmp_path):
    transformers.GPT2Config().save_pretrained(tmp_path)
    with pytest.raises(InputError, match="is a gpt2 model; use one of albert"):
        load_encoder(str(tmp_path))


def test_a_variant_of_a_known_family_is_refused(tmp_path):
    tiny.checkpoint(tmp_path, "albert", "AutoModel", num_hidden_groups=2, initializer_range=0.2)
    with pytest.raises(InputError, match="departs from the standard"):
        load_encoder(str(tmp_path))


def test_a_checkpoint_that_lacks_layers_is_refused(tmp_path):
    config = transformers.AutoConfig.from_pretrained(tiny.checkpoint(tmp_path, "bert", "AutoModel"))
    config.num_hidden_layers += 1
    config.save_pretrained(tmp_path)
    with pytest.raises(InputError, match="lacks weights"):
        load_encoder(str(tmp_path))


def test_a_checkpoint_without_its_tokenizer_is_refused(tmp_path):
    for file in tiny.checkpoint(tmp_path, "bert", "AutoModel").glob("tokenizer*"):
        file.unlink()
    with pytest.raises(InputError, match="tokenizer"):
        load_encoder(str(tmp_path))


def test_a_fitted_vocabulary_keeps_scores_and_tells_emoji_apart(encoder):
    model = load_encoder(str(encoder))
    before = model.logits(TEXTS)
    fit_vocabulary(model, ["添"])
    np.testing.assert_allclose(model.logits(TEXTS), before, atol=1e-5)
    assert len(set(model.encoder(["🖕", "👍", "添", "龘"]).ids)) == 4
