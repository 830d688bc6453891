"""Folders that appear whole or not at all, and never in place of something else."""

import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from modstream.errors import InputError
from modstream.json_codec import from_json
from modstream.model.bundle import MANIFEST


def claim(folder: Path) -> None:
    """Find out now, not after hours of training, whether `folder` can be written."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} already exists: choose a new folder, or remove that one")
    if folder.resolve().is_mount():
        raise InputError(f"{folder} is a mounted volume: name a new folder inside it")
    if folder.resolve() == Path.cwd():
        raise InputError(f"{folder} is the current folder: name a new folder inside it")
    _new_sibling(folder).rmdir()


@contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """An empty folder, which takes the name `folder` if the block ends well."""
    staging = _new_sibling(folder)
    try:
        yield staging
        staging.rename(folder.resolve())  # fails, rather than replace a folder with files
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def copy_bundle(source: Path, target: Path) -> None:
    """Leaves behind what the manifest does not name, such as a report that quotes users' texts."""

    def strays(folder: str, names: list[str]) -> set[str]:
        files = from_json(Path(folder, MANIFEST).read_bytes())["files"]
        return set(names) - {MANIFEST, *(Path(file).parts[0] for file in files)}

    shutil.copytree(source, target, ignore=strays, copy_function=shutil.copyfile)


def _new_sibling(folder: Path) -> Path:
    sibling = folder.resolve().with_name(f".partial-{secrets.token_hex(4)}")
    sibling.mkdir(parents=True)
    return sibling
