import tomllib
from pathlib import Path

import numpy as np
import pytest

from modstream import Item, Moderator
from modstream.policy import Policy, load_policy
from modstream.scoring import NEVER, Category, ModelInfo
from modstream_trainer.data.datasets import Dataset
from modstream_trainer.data.labels import Labels
from modstream_trainer.data.reading import Row
from modstream_trainer.evaluation.metrics import Evaluation
from modstream_trainer.evaluation.policy_file import with_thresholds
from modstream_trainer.evaluation.tuning import Goals, Tuner
from tests.scorers import BINARY, ScriptedScorer

CATEGORIES = {
    "abuse": Category(0.5, 0.9),
    "ads": Category(0.5, NEVER),
    "self_harm": Category(0.5, 0.9, review_only=True),
}
HARMS = ModelInfo("b" * 32, "multi-label", (*CATEGORIES,), (*CATEGORIES,), 0.5, 0.9, CATEGORIES)


def rows(label, *ranges, count=30, surface=None):
    """Texts that spell scores spread over each range."""
    scores = zip(*(np.linspace(*each, count) for each in ranges), strict=True)
    return [(Item(" ".join(f"{s:.4f}" for s in row), None, surface), label) for row in scores]


LOW = (0.001, 0.1)
MIXED = [
    *rows("normal", (0.001, 0.6), LOW, LOW, count=100),
    *rows("abuse", (0.7, 0.99), LOW, LOW),
    *rows("ads", LOW, (0.2, 0.99), LOW),
    *rows("self_harm", LOW, LOW, (0.3, 0.99), count=6),
]


@pytest.fixture
def tune(tmp_path):
    """Fits a policy, and gives it with the action that it takes on each row."""

    def tune(model, sample, start=None, **goals):
        items, values = [item for item, _ in sample], [(label,) for _, label in sample]
        path, out = start and tmp_path / "start.toml", tmp_path / "fitted" / "policy.toml"
        out.parent.mkdir(exist_ok=True)
        if path:
            path.write_text(start, "utf-8")
        policy = load_policy(path, model) if path else Policy()
        verdicts = Moderator(ScriptedScorer(model), policy).moderate_many(items)
        table = [
            Row(i.text, v, Path("a.csv"), 1, {}, i) for i, v in zip(items, values, strict=True)
        ]
        data = Dataset.of(Labels.of_model(model, values, ()), table)
        probabilities = np.array([list(v.scores.values()) for v in verdicts], np.float32)
        tuner = Tuner(Evaluation(model, data, probabilities, verdicts), policy, Goals(**goals))
        out.write_text(with_thresholds(path, out, model, tuner.fit(), tuner), "utf-8")
        verdicts = Moderator(ScriptedScorer(model), out).moderate_many(items)
        return load_policy(out, model), [verdict.action for verdict in verdicts]

    return tune


@pytest.mark.parametrize("unnamed", [(), ("ads",), tuple(CATEGORIES)])
def test_each_category_gets_thresholds_whether_or_not_the_labels_name_it(tune, unnamed):
    sample = [(item, "sensitive" if label in unnamed else label) for item, label in MIXED]
    policy, actions = tune(HARMS, sample, precision=0.9)
    abuse, ads, self_harm = policy.applied_to(HARMS).categories.values()
    assert 0.6 < abuse.review_at <= abuse.block_at < 0.7
    assert 0.1 < ads.review_at < 0.2
    assert ads.block_at == self_harm.block_at == NEVER
    assert actions == ["pass"] * 100 + ["block"] * 30 + ["review"] * 36


@pytest.mark.parametrize("budget", [0.1, 0.2, 0.5])
def test_one_budget_covers_every_category_and_the_word_lists(tune, budget):
    listed = [(Item("刷单"), "normal")] * 4
    _, actions = tune(HARMS, MIXED + listed, 'review = ["刷单"]', review_budget=budget)
    assert budget - 0.02 < actions.count("review") / len(actions) <= budget
    assert actions[-10:] == ["review"] * 10  # self-harm is not cut to save on reviews


def test_the_budget_holds_when_too_few_texts_vouch_for_a_lower_block_at(tune):
    sample = rows("normal", (0.1, 0.4), count=4) + rows("sensitive", (0.5, 0.8), count=4)
    policy, actions = tune(BINARY, sample, review_budget=0.25)
    assert policy.applied_to(BINARY).block_at == BINARY.block_at
    assert actions == ["pass"] * 6 + ["review"] * 2


def test_an_unreachable_precision_blocks_not_even_a_score_of_one(tune):
    sample = rows("sensitive", (0.1, 0.4), count=4) + rows("normal", (0.7, 1), count=4)
    policy, actions = tune(BINARY, sample, review_budget=0.25)
    assert policy.applied_to(BINARY).block_at == NEVER
    assert actions == ["pass"] * 6 + ["review"] * 2


def test_surfaces_with_enough_texts_get_their_own_thresholds(tune):
    sample = [
        *rows("normal", (0.1, 0.7), surface="game.chat"),
        *rows("sensitive", (0.8, 0.99), surface="game.chat"),
        *rows("normal", LOW, surface=7),
        *rows("sensitive", (0.3, 0.6), surface=7),
        *rows("sensitive", (0.95, 0.99), surface="rare", count=2),
    ]
    policy, actions = tune(BINARY, sample, by_surface=True)
    assert policy.surfaces == {"game.chat", "7"}
    assert [action != "pass" for action in actions] == [label != "normal" for _, label in sample]


@pytest.mark.parametrize(
    "nickname",
    [
        "[surfaces.nickname]\nblock_at = 0.3",
        "surfaces = {nickname = {block_at = 0.3}}",
        "surfaces.nickname.block_at = 0.3",
        "categories.abuse.review_at = 0.2\nsurfaces.nickname.categories.abuse.block_at = 0.3",
        "[surfaces.nickname]\nblock_at = 0.3\n[categories.ads]\n[surfaces.post]\nblock_at = 0.8",
    ],
)
def test_the_starting_policy_keeps_its_lists_and_surfaces(tune, tmp_path, caplog, nickname):
    (tmp_path / "words.txt").write_text("加微信\n", "utf-8")
    start = f'review = ["刷单"] # ours\n{nickname}\n[[lists]]\nkind = "deny"\nfile = "words.txt"'
    extra = [Item("刷单"), Item("加微信"), Item("0.35", surface="nickname")]
    _, actions = tune(HARMS, MIXED + [(item, "normal") for item in extra], start)
    assert actions[-3:] == ["review", "block", "block"]
    commented = "# ours" in (tmp_path / "fitted" / "policy.toml").read_text("utf-8")
    assert commented != nickname.startswith("categories.") == ("comments could not" in caplog.text)


def test_the_command_prints_a_policy_or_replaces_one(train, bundle, comments):
    line = f"thresholds {comments} --model {bundle} --sensitive-share 0.05"
    policy = tomllib.loads(train(line))
    assert 0 < policy["review_at"] <= policy["block_at"] < 1
    Path("policy.toml").write_text('deny = ["加微信"]\n', "utf-8")
    train(f"{line} --policy policy.toml --out policy.toml")
    assert tomllib.loads(Path("policy.toml").read_text("utf-8")) == policy | {"deny": ["加微信"]}


def test_fitting_a_fitted_policy_again_changes_nothing(tune, tmp_path):
    first, _ = tune(HARMS, MIXED, "[surfaces.nickname]\nblock_at = 0.3")
    second, _ = tune(HARMS, MIXED, (tmp_path / "fitted" / "policy.toml").read_text("utf-8"))
    assert second.digest == first.digest
