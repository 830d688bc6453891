import re

import pytest
import torch

from modstream.errors import InputError
from modstream_trainer.models.vectors import vector_model

TEXTS = ["你是蠢货", "你好 Hello hello"]
GLOVE = "蠢货 1 2 3\n你 -1 0 1\nHello 0 0 2\nunseen 3 0 0\n"


@pytest.mark.parametrize("content", [GLOVE, f"4 3\n{GLOVE}", re.sub(r"(?<=\D) ", "\t", GLOVE)])
def test_vectors_come_from_a_glove_or_word2vec_file(tmp_path, content):
    (tmp_path / "vectors.txt").write_text(content, "utf-8")
    model = vector_model(TEXTS, tmp_path / "vectors.txt")
    ids = model.windows(["你蠢貨 HELLO unseen"]).tokens.ids[1:-1]
    found = model.network.embeddings.words.weight[ids].detach()
    expected = torch.tensor([[-1.0, 0, 1], [1, 2, 3], [0, 0, 2], [3, 0, 0]])
    torch.testing.assert_close(found / found.max(), expected / 3)


def test_random_vectors_read_chinese_by_character():
    model = vector_model(TEXTS)
    assert model.spec.architecture.width == 256
    assert model.encoder.tokenizer.encode("蠢货 hello 龘").tokens == ["蠢", "货", "hello", "[UNK]"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a 1 2\nb 1 2 3\n", "the same count of numbers"),
        (b"a 1 2\nb 1 x\n", "vector 2 is not a row of numbers"),
        (b"a 1 2\nb 1 nan\n", "vector 2 is not a row of numbers"),
        (b"1 2\na \xff\xfe\x80\x3f", "save the vectors in the text format"),
        (b"", "must hold a word"),
    ],
)
def test_a_bad_file_gets_a_message(tmp_path, content, message):
    (tmp_path / "vectors").write_bytes(content)
    with pytest.raises(InputError, match=message):
        vector_model(TEXTS, tmp_path / "vectors")
