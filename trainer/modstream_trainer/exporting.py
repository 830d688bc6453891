"""Publishing a bundle as the next version in a Triton model repository."""

import shutil
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from modstream.bundle import FULL_STAGE, MANIFEST, TRITON_MODEL, Bundle, model_repository
from modstream.errors import BundleError, InputError
from modstream_trainer.model import Model
from modstream_trainer.saving import staged
from modstream_trainer.serving import served_probabilities

TOLERANCE = 0.05
_CONFIG, _ENTRY_POINT = "config.pbtxt", "model.py"


def check_repository(repository: Path) -> None:
    home = repository / TRITON_MODEL
    if (repository / _CONFIG).exists() or (repository / MANIFEST).exists():
        raise InputError(f"{repository} is a model, not a repository of models")
    if home.exists() and not (home / _CONFIG).is_file():
        raise InputError(f"{home} exists, and is not a Triton model: it has no {_CONFIG}")


def verify(bundle: Bundle, texts: Sequence[str], tolerance: float) -> float:
    """The most that a served score strays from the trained network's; refuses too much."""
    trained = Model.load(bundle.folder).probabilities(texts)
    served = served_probabilities(bundle, texts)
    gaps = np.abs(served - trained).max(axis=1)
    if bundle.spec.unsure:  # either stage may have answered
        full = Model.load(bundle.folder / FULL_STAGE).probabilities(texts)
        gaps = np.minimum(gaps, np.abs(served - full).max(axis=1))
    if not (gap := float(gaps.max())) <= tolerance:
        raise BundleError(
            f"not exported: served scores stray from the trained model's by up to {gap:.3f}, "
            f"and the tolerance is {tolerance:g}"
        )
    return gap


def publish(bundle: Bundle, repository: Path) -> Path:
    """Triton sees the new version whole or not at all. Gives its folder."""
    template, home = model_repository() / TRITON_MODEL, repository / TRITON_MODEL

    def fill(version: Path) -> None:
        shutil.copytree(bundle.folder, version / "bundle", copy_function=shutil.copyfile)
        shutil.copyfile(template / "1" / _ENTRY_POINT, version / _ENTRY_POINT)

    if not home.exists():
        with staged(home) as folder:
            fill(folder / "1")
            shutil.copyfile(template / _CONFIG, folder / _CONFIG)
        return home / "1"
    numbers = [int(path.name) for path in home.iterdir() if path.name.isdecimal()]
    version = home / str(max(numbers, default=0) + 1)
    with staged(version) as folder:
        fill(folder)
    return version
