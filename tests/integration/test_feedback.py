"""The commands of docs/feedback.md, with a real Triton following the repository."""

import re
import shlex
import subprocess
from contextlib import closing
from pathlib import Path

import numpy as np

from harness.rig import MODSTREAM
from harness.waiting import eventually
from modstream.files import read_records
from modstream.model.bundle import Bundle, bundled_model
from modstream.policy import load_policy
from modstream_trainer.cli import main
from modstream_worker.scoring.triton import TritonScorer
from modstream_worker.settings import TritonSettings
from modstream_worker.telemetry.health import Dependency

ROOT = Path(__file__).parents[2]


def documented_commands():
    page = (ROOT / "docs/feedback.md").read_text("utf-8")
    return "".join(re.findall(r"```sh\n(.*?)```", page, re.DOTALL)).splitlines()


def test_the_feedback_walk_through(services, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("examples").symlink_to(ROOT / "examples")
    steps = iter(documented_commands())

    def step(expected):
        program, *words = shlex.split(next(steps))
        assert words[0] == expected
        if program == "modstream":
            return subprocess.check_output([*MODSTREAM, *words], text=True)
        assert main(words) == 0  # in this process, which has already paid for importing torch
        return capsys.readouterr().out

    corrections = list(read_records(Path("examples/feedback/corrections.csv")))
    wanted = np.array([row.get("label") != "normal" for row in corrections])

    def mistakes_once_serving(bundle):
        digest = Bundle.open(bundle).digest
        eventually(lambda: scorer.model().digest == digest)
        scores = scorer.score([row.text for row in corrections])
        return (scores.model.is_sensitive(scores.probabilities) != wanted).sum()

    step("export")
    settings = TritonSettings(url=services.triton(repository=Path("runs/repository")).address)
    with closing(TritonScorer(settings, Dependency("model"))) as scorer:
        before = mistakes_once_serving(bundled_model())
        assert "surface = chat" in step("evaluate")
        step("fit")
        step("evaluate")
        step("thresholds")
        old, new = (load_policy(Path(folder, "policy.toml")) for folder in ("examples", "runs"))
        assert new.lists == old.lists
        assert new.digest != old.digest
        assert '"after"' in step("compare")
        step("export")
        assert mistakes_once_serving(Path("runs/corrected")) <= before // 2 < before
        step("export")
        assert mistakes_once_serving(bundled_model()) == before
    assert next(steps, None) is None
