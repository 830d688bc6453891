"""The model bundle: a folder whose manifest describes the model and holds every file's hash."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import msgspec
from tokenizers import Tokenizer

from modstream.errors import BundleError
from modstream.model.spec import Spec
from modstream.text.tokenizing import TextEncoder

FORMAT = 2
MANIFEST = "bundle.json"
TOKENIZER = "tokenizer.json"
WEIGHTS = "weights.safetensors"
CPU_GRAPH = "cpu.onnx"
FULL_STAGE = "full"  # a two-stage bundle holds its full model, a bundle too, in this folder
TRITON_MODEL = "modstream"


def model_repository() -> Path:
    """The Triton repository with the bundled model: inside a wheel, beside a checkout's package."""
    package = Path(__file__).resolve().parents[1]
    installed = package / "model_repo"
    return installed if installed.is_dir() else package.parent / "model_repo"


def bundled_model() -> Path:
    return model_repository() / TRITON_MODEL / "1" / "bundle"


@dataclass(frozen=True)
class Bundle:
    folder: Path
    spec: Spec
    digest: str

    @classmethod
    def open(cls, folder: Path) -> Self:
        """Read a bundle, and check its files against their hashes. Raises `BundleError`."""
        try:
            manifest = msgspec.json.decode((folder / MANIFEST).read_bytes())
            if manifest["format"] not in range(1, FORMAT + 1):
                raise BundleError(
                    f"{folder} has bundle format {manifest['format']}, and this release reads "
                    f"formats 1 to {FORMAT}: upgrade modstream"
                )
            digest = manifest.pop("digest")
            if digest != _manifest_digest(manifest):
                raise BundleError(
                    f"{folder / MANIFEST} was edited after it was saved; "
                    "restore it, and set thresholds in a policy file"
                )
            for name, expected in manifest["files"].items():
                if file_digest(folder / name) != expected:
                    raise BundleError(f"{folder / name} is damaged or incomplete: copy it again")
            return cls(folder, Spec.from_dict(_migrated(manifest)), digest)
        except (FileNotFoundError, NotADirectoryError) as error:
            missing = Path(error.filename).relative_to(folder)
            raise BundleError(f"{folder} is not a model bundle: it has no {missing}") from None
        except (msgspec.DecodeError, KeyError, TypeError):
            raise BundleError(f"{folder / MANIFEST} is not a bundle manifest") from None

    @classmethod
    def seal(cls, folder: Path, spec: Spec) -> Self:
        """Write the manifest for the files now in `folder`."""
        # The full stage's own manifest has the hashes of its files.
        paths = [*folder.iterdir(), folder / FULL_STAGE / MANIFEST]
        files = {
            path.relative_to(folder).as_posix(): file_digest(path)
            for path in sorted(paths)
            if path.is_file() and path != folder / MANIFEST
        }
        manifest = {"format": FORMAT, "model": spec.to_dict(), "files": files}
        digest = _manifest_digest(manifest)
        document = msgspec.json.encode({"digest": digest} | manifest)
        (folder / MANIFEST).write_bytes(msgspec.json.format(document) + b"\n")
        return cls(folder, spec, digest)

    def encoder(self) -> TextEncoder:
        return TextEncoder(Tokenizer.from_file(str(self.folder / TOKENIZER)))


def _migrated(manifest: dict[str, Any]) -> dict[str, Any]:
    """The model's fields as the present format has them."""
    fields = manifest["model"]
    if manifest["format"] == 1 and fields["block_at"] == 1:  # it stood for "never"
        return fields | {"block_at": None}
    return fields


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _manifest_digest(manifest: dict[str, Any]) -> str:
    return hashlib.sha256(msgspec.json.encode(manifest, order="sorted")).hexdigest()[:32]
