from contextlib import closing
from pathlib import Path

import pytest

from harness.waiting import eventually
from modstream.policy import LivePolicy, Policy, live, load_policy
from modstream_worker import policy_archive
from modstream_worker.cli import main
from modstream_worker.policy_archive import PolicyArchive
from modstream_worker.policy_archive.folder import FolderStore

EXAMPLE = Path(__file__).parents[2] / "examples" / "policy.toml"


@pytest.fixture(autouse=True)
def state(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    return tmp_path / "state"


def test_check_counts_terms_and_ranks_what_fires(tmp_path, capsys):
    sample = tmp_path / "sample.txt"
    sample.write_text("刷单刷单\n来刷单\n电话13800138000\n你好\n", encoding="utf-8")
    assert main(["policy", "check", str(EXAMPLE), str(sample)]) == 0
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert lines[0] == f"policy {load_policy(EXAMPLE).digest}"
    assert "review list fake-orders: 3 terms" in lines
    assert "0 0.00% review rule links" in lines
    assert lines[-2:] == ["2 50.00% 刷单, of list fake-orders", "1 25.00% phone, of rule contacts"]


def test_check_names_the_line_of_a_mistake(tmp_path, capsys):
    (tmp_path / "policy.toml").write_text("\nblok_at = 1")
    assert main(["policy", "check", str(tmp_path / "policy.toml")]) == 2
    assert "line 2" in capsys.readouterr().err


def test_show_prints_a_self_contained_policy_with_the_same_digest(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(live, "POLL_SECONDS", 0.01)
    path, terms = tmp_path / "policy.toml", tmp_path / "adverts.txt"
    path.write_text("block_at = inf\n" + EXAMPLE.read_text("utf-8"), "utf-8")
    terms.write_text("代开发票", "utf-8")
    with (
        closing(PolicyArchive(FolderStore())) as archive,
        closing(LivePolicy(path, on_load=archive.add)) as policy,
    ):
        first = policy.current.digest
        terms.write_text("低价代充", "utf-8")
        eventually(lambda: policy.current.digest != first)
    terms.unlink()
    for digest, term in (first, "代开发票"), (policy.current.digest, "低价代充"):
        assert main(["policy", "show", digest]) == 0
        path.write_text(capsys.readouterr().out, "utf-8")
        assert term in path.read_text("utf-8")
        assert load_policy(path).digest == digest


def test_show_knows_the_default_policy_and_refuses_a_lost_or_altered_one(state, capsys):
    assert main(["policy", "show", Policy().digest]) == 0
    assert capsys.readouterr().out == "version = 1\n"
    assert main(["policy", "show", "0" * 32]) == 2
    assert "no policy" in capsys.readouterr().err
    (state / "modstream/policies").mkdir(parents=True)
    (state / "modstream/policies" / ("0" * 32)).write_bytes(Policy().snapshot)
    assert main(["policy", "show", "0" * 32]) == 2
    assert "altered" in capsys.readouterr().err


def test_storing_is_tried_again_until_it_works(state, caplog, monkeypatch):
    monkeypatch.setattr(policy_archive, "RETRY_SECONDS", 0.01)
    state.write_text("a file where the folder belongs")
    policy = load_policy(EXAMPLE)
    with closing(PolicyArchive(FolderStore())) as archive:
        archive.add(policy)
        eventually(lambda: "not yet stored" in caplog.text)
        state.unlink()
        eventually((state / "modstream/policies" / policy.digest).exists)
