"""The package as users get it: outside the checkout, without torch."""

import json
import re
import subprocess
import sys

import pytest

from tests.deploy.support import ROOT

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_classify_and_stack_work(source, tmp_path):
    def run(*command, stdin=""):
        return subprocess.check_output(command, input=stdin, text=True, cwd=tmp_path)

    run(sys.executable, "-m", "venv", "a folder")
    pip, python, modstream = (tmp_path / "a folder/bin" / n for n in ("pip", "python", "modstream"))
    package = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        run(pip, "wheel", "--no-deps", ROOT)
        [package] = tmp_path.glob("*.whl")
    run(pip, "install", "--no-compile", package)
    assert "torch" not in run(pip, "freeze")

    verdict = json.loads(run(modstream, "classify", stdin="你真是个蠢货\n"))
    [client] = re.findall(r"```python\n(.*?)```", (ROOT / "docs/triton.md").read_text(), re.S)
    printed = run(modstream, "stack", "--", python, "-c", client)
    served = float(re.search(r"[\d.e-]+", printed)[0])
    assert served == pytest.approx(verdict["score"], abs=0.01)
