import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from torch import nn

from modstream.errors import InputError
from modstream.model.bundle import Bundle
from modstream_trainer.cli import main
from modstream_trainer.models.model import Model
from modstream_trainer.training import loop as training
from modstream_trainer.training.loop import Schedule
from modstream_trainer.training.runs import Run
from tests.trainer import tiny


class Line(nn.Module):
    """Its weight rises with every step."""

    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(1))

    def forward(self, slope):
        return -(self.weight * slope).sum()


class Slopes:
    per_epoch = 2

    def __init__(self, slope=1.0):
        self.slope = slope

    def __getitem__(self, index):
        return (torch.tensor(self.slope),)


def test_training_stops_early_and_keeps_the_best_epoch():
    line, scores, seen = Line(), iter([1.0, 3.0, 2.0, 2.5]), []

    def validate():
        seen.append(line.weight.item())
        return next(scores)

    training.train(line, Slopes(), Schedule(epochs=9, learning_rate=0.1), validate=validate)
    assert len(set(seen)) == 4
    assert line.weight.item() == seen[1]


def test_a_loss_that_is_no_number_is_an_error():
    with pytest.raises(InputError, match="lower the learning rate"):
        training.train(Line(), Slopes(float("nan")), Schedule())


def test_an_interrupted_run_resumes_only_as_the_same_run(train, comments, bundle, monkeypatch):
    rows = tiny.comments(60)
    tiny.write_csv("data.csv", rows)
    line = f"fit data.csv --encoder {bundle} --epochs 3"
    train(f"{line} --out whole")
    save = training._save

    def save_then_stop(*arguments):
        save(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(training, "_save", save_then_stop)
        assert main(shlex.split(f"{line} --out resumed")) == 130
    assert not Path("resumed").exists()

    assert "other data or settings" in train.refusal(f"{line} --out resumed --learning-rate 0.1")
    tiny.write_csv("data.csv", [row | {"label": 1 - row["label"]} for row in rows])
    assert "other data or settings" in train.refusal(f"{line} --out resumed")
    tiny.write_csv("data.csv", rows)
    train(f"{line} --out resumed")
    assert "Resuming after step 3" in train.log
    assert Bundle.open(Path("resumed")).digest == Bundle.open(Path("whole")).digest
    assert not Path("resumed.checkpoint").exists()


def test_corrections_resume_where_scores_round_otherwise(train, bundle, monkeypatch):
    tiny.write_csv("data.csv", tiny.comments(2))
    line, scores = (
        f"fit data.csv --from {bundle} --epochs 1 --no-cpu-graph --out model",
        Model.probabilities,
    )
    with monkeypatch.context() as patch:
        patch.setattr(Run, "save", lambda *_: None)  # leaves the checkpoint
        train(line)
    monkeypatch.setattr(Model, "probabilities", lambda *given: scores(*given) * 0.999999)
    train(line)
    assert "Resuming after step" in train.log


def test_a_damaged_checkpoint_is_named_and_left_alone(train, comments):
    Path("model.checkpoint").write_text("notes")
    assert "is not a checkpoint" in train.refusal(f"fit {comments} --encoder random --out model")
    assert Path("model.checkpoint").read_text() == "notes"


# What a launcher does, but meeting through a file: its own rendezvous listens on every interface.
TWO_PROCESSES = """
import os, sys, torch
from modstream_trainer.cli import main
from modstream_trainer.commands import fit

child = os.fork()
rank = int(child == 0)
os.environ.update(RANK=str(rank), LOCAL_RANK=str(rank))
torch.distributed.init_process_group("gloo", f"file://{os.getcwd()}/meet", rank=rank, world_size=2)
status = main(sys.argv[1:])
torch.distributed.barrier()
sys.exit(status or (child and os.waitstatus_to_exitcode(os.wait()[1])))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="forks, and names the loopback interface")
def test_two_processes_share_the_batches_and_save_one_model(train, comments):
    settings = {"ACCELERATE_USE_CPU": "1", "WORLD_SIZE": "2", "LOCAL_WORLD_SIZE": "2"}
    settings |= {"GLOO_SOCKET_IFNAME": "lo", "MASTER_ADDR": "127.0.0.1", "OMP_NUM_THREADS": "1"}
    line = f"fit {comments} --encoder random --batch-size 14 --out model {tiny.QUICK}"
    finished = subprocess.run(
        [sys.executable, "-c", TWO_PROCESSES, *shlex.split(line)],
        env=os.environ | settings,
        capture_output=True,
        text=True,
        timeout=200,
    )
    assert finished.returncode == 0, finished.stderr
    assert finished.stderr.count("Saved model") == 1
    assert "after step 5:" in finished.stderr  # an epoch is ten batches
    assert train.figures(f"evaluate {comments} --model model")["accuracy"] > 0.95
