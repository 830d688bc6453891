"""Publishing a bundle as the next version in a Triton model repository."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from modstream.errors import BundleError, InputError
from modstream.model.bundle import FULL_STAGE, MANIFEST, TRITON_MODEL, Bundle, model_repository
from modstream_trainer.evaluation.served_scores import served_probabilities
from modstream_trainer.export.cpu_graph import Drift
from modstream_trainer.export.staging import copy_bundle
from modstream_trainer.models.model import Model

BUNDLE_LIMIT = Drift(mean=0.02, worst=0.2)  # leaves room for 8-bit arithmetic
IMPORT_LIMIT = Drift(mean=0.01, worst=0.01)
_CONFIG, _ENTRY_POINT = "config.pbtxt", "model.py"


def check_repository(repository: Path) -> None:
    home = repository / TRITON_MODEL
    if (repository / _CONFIG).exists() or (repository / MANIFEST).exists():
        raise InputError(f"{repository} is a model, not a repository of models")
    if home.exists() and not (home / _CONFIG).is_file():
        raise InputError(f"{home} exists, and is not a Triton model: it has no {_CONFIG}")


def verify(bundle: Bundle, trained: Model, texts: Sequence[str], limit: Drift) -> Drift:
    """How far the served scores stray from the trained network's. Refuses more than `limit`."""
    served = served_probabilities(bundle, texts, early_exit=False)  # as deep as `trained` goes
    wanted = trained.probabilities(texts)
    if bundle.spec.unsure:  # either stage may have answered
        full = Model.load(bundle.folder / FULL_STAGE).probabilities(texts)
        nearer = np.abs(served - full).max(axis=1) < np.abs(served - wanted).max(axis=1)
        wanted[nearer] = full[nearer]
    drift = Drift.between(wanted, served)
    if not (drift.mean <= limit.mean and drift.worst <= limit.worst):
        raise BundleError(
            f"not exported: served scores stray from the trained model's by {drift.mean:.3f} on "
            f"average and {drift.worst:.3f} at worst; the limits are {limit.mean} and {limit.worst}"
        )
    return drift


def publish(bundle: Bundle, repository: Path) -> Path:
    """Triton sees the new version whole or not at all. Gives its folder."""
    template, home = model_repository() / TRITON_MODEL, repository / TRITON_MODEL

    def fill(version: Path) -> None:
        copy_bundle(bundle.folder, version / "bundle")
        shutil.copyfile(template / "1" / _ENTRY_POINT, version / _ENTRY_POINT)

    if not home.exists():
        with _appearing(home, repository) as folder:
            fill(folder / "1")
            shutil.copyfile(template / _CONFIG, folder / _CONFIG)
        return home / "1"
    numbers = [int(path.name) for path in home.iterdir() if path.name.isdecimal()]
    version = home / str(max(numbers, default=0) + 1)
    with _appearing(version, repository) as folder:
        fill(folder)
    return version


@contextmanager
def _appearing(target: Path, repository: Path) -> Iterator[Path]:
    """A folder that becomes `target` if the block ends well.

    It is filled beside the repository, if it can be moved in from there. Anywhere inside, Triton
    would take it for a broken model, or for a change to the running one, and load that again.
    """
    target.parent.mkdir(parents=True, exist_ok=True)
    place = repository.resolve().parent
    if not os.access(place, os.W_OK) or place.stat().st_dev != target.parent.stat().st_dev:
        place = target.parent
    with TemporaryDirectory(prefix=".partial-", dir=place) as scratch:
        folder = Path(scratch, target.name)
        folder.mkdir()
        yield folder
        folder.rename(target)
