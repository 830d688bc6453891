"""The Dockerfile's install steps, run without an engine.

Each stage gets a new Python 3.12 environment in place of its base image, and a scratch folder in
place of /opt. Steps that call apt-get or write to /var are left out.
"""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from modstream.model.bundle import Bundle
from modstream_worker import stack
from modstream_worker.stack.downloads import conda_programs
from tests.deploy.support import DEPLOY, ROOT

pytestmark = pytest.mark.slow


def instructions(target):
    lines = (DEPLOY / "Dockerfile").read_text().splitlines(keepends=True)
    text = "".join(line for line in lines if not line.lstrip().startswith("#")).replace("\\\n", " ")
    [stage] = re.findall(rf"^FROM \S+ AS {target}\n(.*?)(?=^FROM|\Z)", text, re.M | re.S)
    return [line.split(maxsplit=1) for line in stage.splitlines() if line]


def copy(source, destination):
    destination.parent.mkdir(parents=True, exist_ok=True)
    (shutil.copytree if source.is_dir() else shutil.copy)(source, destination)


class Image:
    def __init__(self, target, folder, context, built=None):
        self.opt = folder / "opt"
        self.opt.mkdir()
        base = conda_programs("python", ["python 3.12.*"])
        subprocess.run([base / "python", "-m", "venv", folder / "venv"], check=True)
        self.environment = {
            "PATH": os.pathsep.join(
                map(str, [self.opt / "tritonserver/bin", folder / "venv/bin", "/usr/bin", "/bin"])
            ),
            "LD_LIBRARY_PATH": str(base.parent / "lib"),
            "PIP_NO_COMPILE": "0",  # pip's way of saying "do not compile"
            "PYTHONPATH": "",
        }
        if built:
            (self.opt / "dist").symlink_to(built.opt / "dist")
        for keyword, original in instructions(target):
            rest = original.replace("/opt/", f"{self.opt}/")
            if keyword == "COPY":
                source, destination = rest.split()
                copy(context / source, Path(destination))
            elif keyword == "RUN" and "apt-get" not in rest and "/var/" not in rest:
                self.run("sh", "-c", re.sub(r"^--mount=\S+", "", rest))
            elif keyword in ("ENTRYPOINT", "CMD"):
                setattr(self, keyword.lower(), json.loads(rest))

    def run(self, *command, stdin=""):
        environment = os.environ | self.environment
        return subprocess.check_output(
            command, input=stdin, text=True, env=environment, cwd=self.opt
        )

    def packages(self):
        return dict(line.split("==") for line in self.run("pip", "list", "--format=freeze").split())


@pytest.fixture(scope="module")
def context(tmp_path_factory):
    """Only what .dockerignore lets through."""
    folder = tmp_path_factory.mktemp("context")
    for line in (ROOT / ".dockerignore").read_text().split():
        if line.startswith("!"):
            copy(ROOT / line[1:], folder / line[1:])
    return folder


@pytest.fixture(scope="module")
def wheel_stage(context, tmp_path_factory):
    return Image("build", tmp_path_factory.mktemp("build"), context)


@pytest.fixture
def build(wheel_stage, context, tmp_path):
    yield lambda target: Image(target, tmp_path, context, wheel_stage)
    shutil.rmtree(tmp_path)  # gigabytes


def test_worker_image_moderates_without_torch(build):
    image = build("worker")
    assert "torch" not in image.packages()
    assert "confluent-kafka" in image.packages()
    assert "MODSTREAM_" in image.run(*image.entrypoint, *image.cmd, "--help")
    verdict = image.run(*image.entrypoint, "classify", stdin="今天天气不错\n")
    assert json.loads(verdict)["action"] == "pass"


def test_triton_image_serves_the_bundled_model(build):
    image = build("triton")
    assert "torch" not in image.packages()

    class Triton(stack.Triton):
        def _program(self):
            backends = f"--backend-directory={image.opt}/tritonserver/backends"
            return [*image.entrypoint, backends], image.environment

    [repository] = image.cmd
    with Triton(Path(repository.removeprefix("--model-repository="))) as server:
        image.run("python3", "triton-probe.py", str(server.http_port))
    image.run("python3", "-I", "-c", "import sys; assert sys.dont_write_bytecode")


def test_gpu_triton_image_has_torch_that_works_with_numpy_1(build):
    image = build("triton-gpu")
    check = "import numpy, torch, modstream.model.network; torch.ones(1).numpy()"
    check += "; print(numpy.__version__)"
    assert image.run("python3", "-c", check).startswith("1.")


def test_trainer_image_runs_the_training_job(build, render):
    image = build("trainer")
    rows = [f"{n}楼{text}" for n in range(20) for text in ("是个蠢货,1", "说得有理,0")]
    (image.opt / "data").mkdir()
    (image.opt / "data/labelled.csv").write_text("\n".join(["text,label", *rows]), encoding="utf-8")
    copy(ROOT / "model_repo", image.opt / "models/repository")

    [job] = render("training")["Job", "train"]["spec"]["template"]["spec"]["containers"]
    script = job["args"][0].replace(" /", f" {image.opt}/")
    image.environment["CUDA_VISIBLE_DEVICES"] = ""
    with pytest.raises(subprocess.CalledProcessError):
        image.run(*job["command"], script)
    image.run(*job["command"], script.replace(" --device cuda", ""))
    assert Bundle.open(image.opt / "models/repository/modstream/2/bundle").spec.task == "binary"
