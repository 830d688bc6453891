import json
import shutil
from dataclasses import replace

import pytest

from modstream.engine import Engine
from modstream.errors import BundleError
from modstream.model.bundle import (
    FULL_STAGE,
    MANIFEST,
    WEIGHTS,
    Bundle,
    bundled_model,
    model_repository,
)
from modstream.scoring import NEVER, Category


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(bundled_model(), tmp_path / "bundle")


def edit_manifest(folder, change):
    manifest = json.loads((folder / MANIFEST).read_text())
    change(manifest)
    (folder / MANIFEST).write_text(json.dumps(manifest))


def test_bundled_model_is_under_25_megabytes():
    assert sum(path.stat().st_size for path in model_repository().rglob("*")) < 25_000_000


def test_digest_follows_the_files_and_ignores_strays(folder):
    original = Bundle.seal(folder, Bundle.open(folder).spec)
    (folder / ".DS_Store").write_text("stray")
    assert Bundle.open(folder).digest == original.digest
    (folder / ".DS_Store").unlink()
    assert Bundle.seal(folder, original.spec).digest == original.digest
    (folder / WEIGHTS).write_bytes(b"other")
    assert Bundle.seal(folder, original.spec).digest != original.digest


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda f: (f / WEIGHTS).write_bytes(b"cut"), "weights.safetensors is damaged"),
        (lambda f: (f / WEIGHTS).unlink(), "has no weights.safetensors"),
        (lambda f: shutil.rmtree(f), "is not a model bundle"),
        (lambda f: (f / MANIFEST).write_text("[]"), "not a bundle manifest"),
        (lambda f: edit_manifest(f, lambda m: m.update(format=3)), "upgrade modstream"),
        (lambda f: edit_manifest(f, lambda m: m["model"].update(review_at=0)), "policy file"),
    ],
)
def test_damage_is_named(folder, damage, message):
    damage(folder)
    with pytest.raises(BundleError, match=message):
        Bundle.open(folder)


def test_a_two_stage_bundle_copied_without_its_subfolder_names_it(folder):
    shutil.copytree(bundled_model(), folder / FULL_STAGE)
    Bundle.seal(folder, Bundle.open(folder).spec)
    shutil.rmtree(folder / FULL_STAGE)
    with pytest.raises(BundleError, match=f"has no {FULL_STAGE}/{MANIFEST}"):
        Bundle.open(folder)


def test_a_loaded_model_explains_after_its_folder_has_gone(folder):
    engine = Engine(folder)
    shutil.rmtree(folder)
    [spans] = engine.score(["你这个蠢货"], explain=True).spans
    assert spans


@pytest.mark.parametrize(("flagging", "in_the_insult"), [("abuse", True), ("gambling", False)])
def test_the_category_that_flags_a_text_is_the_one_explained(folder, flagging, in_the_insult):
    spec = Bundle.open(folder).spec
    limits = {name: Category(0.05 if name == flagging else 0.9999, NEVER) for name in spec.labels}
    Bundle.seal(folder, replace(spec, categories=limits))
    text = "真人百家乐首存送彩金，提款秒到。你这个蠢货"
    [spans] = Engine(folder).score([text], explain=True).spans
    strongest = max(spans, key=lambda span: span.weight)
    assert (strongest.end > text.index("你")) == in_the_insult
