from dataclasses import replace
from pathlib import Path

import pytest
import torch

from modstream import Moderator
from modstream.model.bundle import Bundle, file_digest
from modstream_trainer.models.model import Model
from modstream_trainer.training import fitting
from tests.trainer import tiny

KINDS = tuple(tiny.WORDS)
INSULT, THREAT, PLAIN = "你是这个蠢货我们", "我们今天杀了你去", "今天天气很好我们去"


def test_the_bundle_serves_and_tells_abuse_from_plain_talk(bundle):
    verdicts = Moderator(bundle).moderate_many([INSULT, PLAIN])
    assert [verdict.label for verdict in verdicts] == ["sensitive", "normal"]


@pytest.mark.parametrize("head", ["linear", "mlp"])
def test_other_heads_learn(train, comments, bundle, head):
    line = f"fit {comments} --encoder {bundle} --head {head} --out model {tiny.QUICK}"
    assert train.figures(f"{line} --accumulate 2 --batch-size 8")["accuracy"] > 0.9
    assert Bundle.open(Path("model")).spec.architecture.head == head


def test_multi_class(train):
    tiny.write_csv("data.csv", tiny.comments(150, KINDS))
    line = f"fit data.csv --label-column kind --encoder random --out model {tiny.QUICK}"
    figures = train.figures(f"{line} --class-weights balanced")
    assert (figures["rows"], figures["accuracy"]) == (30, 1)
    verdict = Moderator("model").moderate(THREAT)
    assert (verdict.label, max(verdict.scores, key=verdict.scores.get)) == ("sensitive", "threat")


def test_the_model_remembers_that_0_is_the_sensitive_label(train):
    tiny.write_csv("data.csv", [row | {"label": 1 - row["label"]} for row in tiny.comments(100)])
    train(f"fit data.csv --sensitive 0 --encoder random --out model {tiny.QUICK}")
    assert Moderator("model").moderate(INSULT).label == "sensitive"
    assert train.figures("evaluate data.csv --model model")["accuracy"] > 0.95


def test_multi_label(train):
    rows = [{"text": row["text"], "labels": row["kind"]} for row in tiny.comments(150, KINDS)]
    tiny.write_csv("data.csv", [*rows, {"text": "蠢货杀了你", "labels": "insult, threat"}])
    train(f"fit data.csv --task multi-label --encoder random --out model {tiny.QUICK}")
    both, plain = Moderator("model").moderate_many([INSULT + THREAT, PLAIN])
    assert min(both.scores["insult"], both.scores["threat"]) > 0.5 > plain.score


def test_a_frozen_encoder_stays_as_it_was(train, comments, bundle):
    train(f"fit {comments} --encoder {bundle} --freeze --out model --epochs 1")
    before, after = (Model.load(folder).network.state_dict() for folder in (bundle, Path("model")))
    same = {name for name in before if torch.equal(before[name], after[name])}
    assert same == {name for name in before if name.startswith(("embeddings", "layers"))}


def test_normaliser_options_are_stored_and_served(train, comments, bundle):
    Path("stop.txt").write_text("我们\n今天\n", "utf-8")
    options = "--remove-symbols --segment-words --stop-words stop.txt"
    train(f"fit {comments} --encoder {bundle} {options} --out model --epochs 1")
    first, second, other = Moderator("model").moderate_many(["我们,去吃饭!", "去吃饭", "去看电影"])
    assert first.score == second.score != other.score


@pytest.mark.parametrize("content", [b"", "的,了,我们".encode(), "我们\n".encode() * 50 + b"\xff"])
def test_stop_words_that_cannot_be_used_are_named(train, comments, content):
    Path("stop.txt").write_bytes(content)
    line = f"fit {comments} --encoder random --stop-words stop.txt --out model --epochs 1"
    assert "stop.txt: " in train.refusal(line)


def test_a_seed_repeats_a_model(train, comments):
    for name, seed in {"a": 1, "b": 1, "c": 2}.items():
        train(f"fit {comments} --encoder random --filters 4 --epochs 1 --seed {seed} --out {name}")
    a, b, c = (Bundle.open(Path(name)).digest for name in "abc")
    assert a == b != c


def test_corrections_change_their_own_verdicts_and_spare_the_rest(train, comments, bundle):
    false_alarms = [f"{start}蠢货电影" for start in ("看", "去看", "我们看", "今天看")]
    tiny.write_csv("fixes.csv", [{"text": text, "correction": "normal"} for text in false_alarms])
    train(f"fit fixes.csv --from {bundle} --rehearse {comments} --out model --learning-rate 0.003")
    before, after = (Moderator(folder).moderate_many(false_alarms) for folder in (bundle, "model"))
    assert [{v.label for v in verdicts} for verdicts in (before, after)] == [
        {"sensitive"},
        {"normal"},
    ]
    assert train.figures(f"evaluate {comments} --model model")["accuracy"] > 0.95
    old, new = Bundle.open(bundle).spec, Bundle.open(Path("model")).spec
    assert new == replace(old, data=(*old.data, ("fixes.csv", file_digest(Path("fixes.csv")))))


def test_texts_held_out_from_corrections_are_not_rehearsed(train, bundle, monkeypatch):
    for name, text in {"fixes": INSULT, "test": THREAT, "validation": PLAIN}.items():
        tiny.write_csv(f"{name}.csv", [{"text": text, "label": 0}])
    Path("traffic.txt").write_text(f"{THREAT}\n{PLAIN}\n看电影\n", "utf-8")
    seen = []
    monkeypatch.setattr(fitting, "fit", lambda _, examples, *__: seen.extend(examples.texts))
    parts = "--test test.csv --validation validation.csv --rehearse traffic.txt"
    train(f"fit fixes.csv --from {bundle} {parts} --out model --no-cpu-graph")
    assert set(seen) & {INSULT, THREAT, PLAIN, "看电影"} == {INSULT, "看电影"}


def test_a_folder_with_files_is_never_written_to(train, comments):
    Path("notes").mkdir()
    Path("notes/todo.txt").write_text("keep")
    assert "notes already exists" in train.refusal(f"fit {comments} --encoder random --out notes")
    assert sorted(map(str, Path().rglob("*"))) == ["notes", "notes/todo.txt"]


def test_a_test_label_that_training_lacks_is_not_taken_as_normal(train):
    Path("data.csv").write_text("text,label\n" + "".join(f"a{n},rude\nb{n},ok\n" for n in range(9)))
    Path("test.csv").write_text("text,label\nc,1\nd,0\n")
    line = (
        "fit data.csv --test test.csv --task binary --sensitive rude --encoder random --out model"
    )
    assert "'1' is not one of 'ok', 'rude'" in train.refusal(line)


def test_the_current_folder_is_not_replaced(train, comments):
    assert "current folder" in train.refusal(f"fit {comments} --encoder random --out .")


@pytest.mark.parametrize("options", ["--sensitive insult --sensitive threat", "--task multi-label"])
def test_a_model_that_would_flag_everything_is_refused(train, options):
    tiny.write_csv("data.csv", tiny.comments(20, ("insult", "threat")))
    line = f"fit data.csv --label-column kind --encoder random --out model {options}"
    assert "every text is sensitive" in train.refusal(line)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--encoder random --head linear", "word vectors need the CNN head"),
        ("--encoder ./missing", "missing"),
        ("--from bundled --head mlp", "--head is for a new model"),
        ("--encoder random --by topic", "--by topic: no such column"),
        ("--encoder random --report data.csv", "must end in .html"),
        ("--encoder random --split 1:0:0 --json", "need texts to test on"),
    ],
)
def test_mistakes_are_named_before_training(train, comments, options, message):
    assert message in train.refusal(f"fit {comments} --out model {options}")
    assert not any(Path().iterdir())
