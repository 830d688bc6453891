import sys


def test_a_missing_extra_is_named(train, monkeypatch):
    monkeypatch.delitem(sys.modules, "modstream_trainer.commands.adapt", raising=False)
    monkeypatch.setitem(sys.modules, "transformers", None)
    assert 'transformers is missing; run: pip install "modstream[train]"' in train.refusal(
        "adapt --help"
    )
