import csv
from dataclasses import replace
from random import Random

import numpy as np
import pytest

from modstream.errors import InputError
from modstream.text.normalize import Normalizer
from modstream_trainer.recipes import bundled_model, corpus, inventing, tricks
from modstream_trainer.recipes.augment import Augmenter
from modstream_trainer.recipes.tables import read_folder, text_hash
from modstream_trainer.training.runs import Run
from modstream_trainer.training.supervised import Examples

COLUMNS = {
    "cold/train cold/dev cold/test": {"TEXT": "", "label": "1"},
    "swsr/comments": {"comment_text": "", "label": "0"},
    "ordinary/sentences": {"text": "", "source": "tatoeba"},
    "reviews/five-star reviews/clothing": {"review": ""},
    "davidson/tweets": {"tweet": "", "class": "2"},
    "self-harm/psysuicide": {"text": "", "label": "自杀计划"},
    "abuse/insults": {"text": "", "level": "max"},
    "abuse/english-surge": {"text": "", "label": "Toxic"},
    "abuse/english-convabuse": {"text": "", "abusive_share": "0.5"},
    "ordinary/wikipedia abuse/chbias spam/qq-groups spam/solicitation-profiles": {"text": ""},
    "forums/bilibili forums/v2ex forums/weibo forums/lihkg": {"text": ""},
    "checks/chat-spam checks/sms-spam checks/tieba checks/forum-traffic": {"text": ""},
}


@pytest.fixture(scope="module")
def rows(tmp_path_factory):
    """From stand-ins for the public files, each of which also holds one text that all share."""
    data = tmp_path_factory.mktemp("data")
    for names, row in COLUMNS.items():
        for name in names.split():
            (path := data / f"{name}.csv").parent.mkdir(exist_ok=True)
            texts = ["大家都有的一句", *(f"{name}里的第{n}句话" for n in range(9))]
            with path.open("w", encoding="utf-8", newline="") as file:
                writer = csv.DictWriter(file, row)
                writer.writeheader()
                writer.writerows(row | {next(iter(row)): text} for text in texts)
                if "source" in row:
                    writer.writerow({"text": "只许研究用的一句", "source": "lccc_toy"})
    return corpus.load(data)


def test_no_measured_or_restricted_text_is_in_the_corpus(rows):
    texts = Normalizer(undisguise=True).many([row.text for row in rows])
    assert len(set(texts)) == len(texts)
    held_out = Normalizer(undisguise=True).many([row["text"] for row in read_folder("held_out")])
    assert not {"大家都有的一句", "只许研究用的一句", *held_out} & set(texts)
    assert any("cold" in text for text in texts)


def test_labels_join_by_text_and_an_unread_row_has_no_abuse_label(rows, monkeypatch):
    assert all(np.isnan(row.targets[0]) for row in rows if row.source == "unread")
    reading = {"categories": "fraud", "doubtful": "abuse"}
    monkeypatch.setattr(corpus, "_by_hash", lambda _: {text_hash("这句"): reading})
    assert corpus.reading("这句") == {"fraud": 1, "abuse": 0.5}
    assert corpus.reading("那句") is None


def test_a_pass_shows_every_category_and_no_measured_text(rows):
    some = [
        row for n, row in enumerate(rows) if n % 20 == 0 or row.source in ("unread", "ordinary")
    ]
    examples = Augmenter(some, set()).examples(seed=0)
    assert ((examples.targets > 0.5).sum(axis=0) > 20).all()

    made = corpus.NORMALIZER.many(examples.texts)
    measured = set(made[::100])
    left = corpus.NORMALIZER.many(Augmenter(some, measured).examples(seed=0).texts)
    assert left == [text for text in made if text not in measured]


def test_tricks_keep_the_text_whole_and_fit_one_window():
    rng = Random(0)
    posts = [tricks.among("蠢货", ["今天天气不错"], rng) for _ in range(200)]
    assert all("蠢货" in post and len(post) <= tricks.WINDOW for post in posts)
    assert any(post.endswith("蠢货") and len(post) == tricks.WINDOW for post in posts)
    assert "<" not in inventing.filled("<PHONE><NUM><ID><URL><EMAIL>", rng)


def test_weights_are_reused_only_for_the_same_examples_and_settings(bundle, tmp_path):
    targets = np.array([corpus.targets(abuse=np.nan), corpus.targets(ads=1)], np.float32)
    examples, run = (
        Examples(["你是蠢货", "加我微信"], targets),
        Run(out=tmp_path / "out", cpu_graph=False),
    )
    first = bundled_model.widen(bundle, examples, run)
    assert first.spec.labels == corpus.CATEGORIES
    assert bundled_model.widen(bundle, examples, run).spec == first.spec
    for changed in (
        (examples, replace(run, learning_rate=0.1)),
        (replace(examples, texts=["a", "b"]), run),
    ):
        with pytest.raises(InputError, match="other examples or settings"):
            bundled_model.widen(bundle, *changed)
