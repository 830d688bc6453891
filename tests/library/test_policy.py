from contextlib import closing
from dataclasses import replace

import pytest

from harness.waiting import eventually
from modstream import Moderator
from modstream.policy import LivePolicy, PolicyError, live, load_policy
from tests.scorers import BINARY, ScriptedScorer

LABELS = ("threat", "insult", "fine")
MULTI_LABEL = replace(BINARY, task="multi-label", labels=LABELS, sensitive=LABELS[:2])
MULTI_CLASS = replace(MULTI_LABEL, task="multi-class")
RULE = '[[rules]]\nname = "a"\nkind = "deny"\n'


@pytest.fixture
def path(tmp_path):
    return tmp_path / "policy.toml"


@pytest.fixture
def actions(path):
    def decide(source, *texts, model=BINARY, surfaces=None):
        path.write_text(source, encoding="utf-8")
        verdicts = Moderator(ScriptedScorer(model), path).moderate_many(texts, surfaces)
        return " ".join(verdict.action for verdict in verdicts)

    return decide


def test_thresholds_default_to_the_models_and_include_their_edge(actions):
    assert actions("", "0.49", "0.5", "0.89", "0.9") == "pass review review block"


def test_a_surface_overrides_only_what_it_sets(actions):
    source = "review_at = 0.3\n[surfaces.nickname]\nblock_at = 0.7"
    surfaces = ["nickname", "nickname", "other", None]
    assert actions(source, "0.7", "0.3", "0.7", "0.7", surfaces=surfaces) == (
        "block review review review"
    )


def test_raising_review_at_past_the_models_block_at_blocks_nothing_below_it(actions):
    assert actions("review_at = 0.95", "0.92", "0.96") == "pass block"


def test_inf_means_never(actions):
    assert actions("block_at = inf", "1.0") == "review"


def test_the_label_ignores_the_policy(path):
    path.write_text("review_at = 0.1")
    verdict = Moderator(ScriptedScorer(), path).moderate("0.2")
    assert (verdict.label, verdict.action) == ("normal", "review")


def test_a_category_can_be_stricter_or_milder(actions):
    source = "[categories.threat]\nblock_at = 0.5\n[categories.insult]\nblock_at = inf"
    assert actions(source, "0.5 0.0", "0.0 0.99", model=MULTI_LABEL) == "block review"


def test_a_stricter_category_still_counts_towards_the_sum(actions):
    source = "[categories.threat]\nblock_at = 0.5"
    assert actions(source, "0.4 0.55", "0.3 0.3", model=MULTI_CLASS) == "block review"
    assert actions(source, "0.4 0.55", "0.3 0.3", model=MULTI_LABEL) == "review pass"


def test_a_surface_can_set_a_category(actions):
    source = "categories.threat.block_at = 0.6\n[surfaces.chat.categories.threat]\nblock_at = 0.8"
    assert actions(source, "0.7", "0.7", model=MULTI_LABEL, surfaces=["chat", None]) == (
        "review block"
    )


def test_a_policy_tells_the_thresholds_in_force_on_a_surface(path):
    path.write_text("review_at = 0.3\n[surfaces.chat.categories.threat]\nblock_at = 0.8")
    in_chat, elsewhere = (load_policy(path).applied_to(MULTI_LABEL, s) for s in ("chat", None))
    assert (in_chat.category("threat").review_at, in_chat.category("threat").block_at) == (0.3, 0.8)
    assert (elsewhere.review_at, elsewhere.category("threat").block_at) == (0.3, 0.9)


def test_only_word_lists_act_on_a_model_that_flags_nothing(actions):
    sentiment = replace(MULTI_CLASS, sensitive=())
    assert actions('deny = ["广告"]', "0.0 0.99", "广告", model=sentiment) == "pass block"
    verdict = Moderator(ScriptedScorer(sentiment)).moderate("0.1 0.7 0.2")
    assert (verdict.label, verdict.score) == ("insult", 0.7)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
def test_a_list_file_is_read_as_windows_saves_it(actions, path, encoding):
    content = "# 广告\r\n\r\n 加微信 \r\n代开发票\r\n"
    (path.parent / "terms.txt").write_bytes(content.encode(encoding))
    source = '[[lists]]\nkind = "deny"\nfile = "terms.txt"'
    assert actions(source, "加微信", "代开发票", "# 广告") == "block block pass"


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("\nblock_at = \n", "line 2"),
        ('\ndeny = ["a",', "line 2"),
        ("# blok_at = 1\nblok_at = 0.5", "line 2: blok_at: unknown"),
        ("block_at = 0.9\n[surfaces.a]\nblock_at = 90", "line 3: surfaces.a.block_at: must be"),
        ("block_at = nan", "line 1: block_at: must be"),
        ("block_at = true", "line 1: block_at: Expected `float`"),
        ("review_at = 0.9\nblock_at = 0.5", "line 1: review_at: must not be above"),
        ('deny = "abc"', "line 1: deny: Expected `array`"),
        ('\ndeny = ["a", " \u200b"]', "line 2: deny: term 2 is blank"),
        ('[surfaces.a]\ndeny = ["a"]', "line 2: surfaces.a.deny: unknown"),
        ("\n[categories.thret]\nblock_at = 0.5", "line 2: categories.thret: no such category"),
        ('[[lists]]\nkind="deny"\nterms=[]\n[[lists]]\nkind="ban"', "line 5: lists.kind: must be"),
        ('[[lists]]\nterms = ["a"]', "line 2: .* needs `kind`"),
        ('[[lists]]\nkind = "deny"\nfile = "gone.txt"', "line 3: .*gone.txt: No such file"),
        ('[[lists]]\nkind = "deny"\nfile = "\\u0000"', "line 3: lists.file"),
        ('deny = ["代开.*发票"]', "line 1: deny: term 1 looks like a regular expression"),
        (f'deny = ["{"哈" * 257}"]', "line 1: deny: term 1 is longer than 256"),
        ('[[rules]]\nname = "a"\nkind = "deny"', "line 2: .*one of `detect`"),
        (RULE + 'pattern = "a"\ndetect = ["qq"]', "line 2: .*one of `detect`"),
        (RULE + 'detect = ["fax"]', "line 4: rules.detect: must list some of phone"),
        (RULE + 'pattern = "(?<=a)b"', "line 4: rules.pattern: not a regular expression"),
        (RULE + 'pattern = "a*"', "line 4: rules.pattern: matches even an empty text"),
        (RULE + 'pattern = "a"\nwithin = 3', "line 5: rules.within: unknown here"),
        (RULE + 'all = ["a", "b"]', "line 4: rules.all: must be two or more groups"),
        (RULE + 'all = [["a"], []]', "line 4: rules.all: must be two or more groups"),
        (RULE + 'detect = ["qq"]\nallowed_domains = ["a.cn"]', "line 5: .*must have url"),
        (RULE + 'detect = ["url"]\nallowed_domains = ["http://a.cn"]', "line 5: .*bare domain"),
        ("version = 2", "line 1: version: this release reads version 1"),
    ],
)
def test_a_broken_policy_names_the_line(path, source, message):
    path.write_text(source, encoding="utf-8")
    with pytest.raises(PolicyError, match=f"policy.toml: .*{message}"):
        load_policy(path, MULTI_LABEL)


def test_the_digest_follows_meaning_and_not_layout(path):
    def digest(source):
        path.write_text(source)
        return load_policy(path).digest

    assert digest("block_at = 1") == digest("# note\nversion = 1\nblock_at=1.0\ndeny = []")
    sources = ["", "block_at = inf", "block_at = 1", 'deny = ["a"]', 'review = ["a"]']
    assert len(set(map(digest, sources))) == len(sources)


class TestLivePolicy:
    @pytest.fixture(autouse=True)
    def _poll_quickly(self, monkeypatch):
        monkeypatch.setattr(live, "POLL_SECONDS", 0.01)

    def test_a_config_maps_symlink_swap_applies_to_cached_texts(self, path, tmp_path):
        for folder, source in (("..v1", "block_at = 0.9"), ("..v2", "block_at = 0.6")):
            (tmp_path / folder).mkdir()
            (tmp_path / folder / path.name).write_text(source)
        (tmp_path / "..data").symlink_to("..v1")
        path.symlink_to(f"..data/{path.name}")
        scorer = ScriptedScorer()
        with closing(LivePolicy(path)) as policy:
            moderator = Moderator(scorer, policy)
            assert moderator.moderate("0.7").action == "review"
            (tmp_path / "..next").symlink_to("..v2")
            (tmp_path / "..next").rename(tmp_path / "..data")
            eventually(lambda: moderator.moderate("0.7").action == "block", 5)
        assert len(scorer.calls) == 1

    def test_a_broken_file_keeps_the_last_good_policy_until_mended(self, path, caplog):
        path.write_text('deny = ["spam"]')
        with closing(LivePolicy(path)) as policy:
            moderator = Moderator(ScriptedScorer(), policy)
            path.write_text('[[lists]]\nkind = "review"\nfile = "terms.txt"')
            assert "line 3" in eventually(lambda: policy.error, 5)
            assert moderator.moderate("spam").action == "block"
            (path.parent / "terms.txt").write_text("spam")
            eventually(lambda: policy.error is None, 5)
            assert moderator.moderate("spam").action == "review"
        assert caplog.text.count("line 3") == 1

    @pytest.mark.parametrize("name", ["policy.toml", "terms.txt"])
    def test_a_file_that_becomes_empty_is_broken_unless_it_says_so(self, path, name):
        path.write_text('[[lists]]\nkind = "deny"\nfile = "terms.txt"')
        (path.parent / "terms.txt").write_text("spam")
        with closing(LivePolicy(path)) as policy:
            moderator = Moderator(ScriptedScorer(), policy)
            (path.parent / name).write_text("\n", encoding="utf-8-sig")
            assert f"{name}: has become empty" in eventually(lambda: policy.error, 10)
            assert moderator.moderate("spam").action == "block"
            (path.parent / name).write_text("# empty")
            eventually(lambda: policy.error is None, 10)
            assert moderator.moderate("spam").action == "pass"

    def test_a_new_model_that_lacks_a_category_is_reported(self, path):
        path.write_text("categories.threat.block_at = 0.5")
        scorer = ScriptedScorer(MULTI_LABEL)
        with closing(LivePolicy(path, scorer.model)) as policy:
            scorer.info = BINARY
            assert "no such category" in eventually(lambda: policy.error, 5)
            assert Moderator(scorer, policy).moderate("0.6").action == "review"
