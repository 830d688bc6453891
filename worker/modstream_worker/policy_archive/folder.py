"""Policy snapshots as files in the user's state directory."""

import os

from platformdirs import user_state_path


class FolderStore:
    def __init__(self) -> None:
        self._folder = user_state_path("modstream") / "policies"

    def __str__(self) -> str:
        return str(self._folder)

    def write(self, digest: str, snapshot: bytes) -> None:
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        partial = self._folder / f"{digest}.{os.getpid()}"
        partial.write_bytes(snapshot)
        partial.replace(self._folder / digest)

    def read(self, digest: str) -> bytes | None:
        path = self._folder / digest
        return path.read_bytes() if path.is_file() else None
