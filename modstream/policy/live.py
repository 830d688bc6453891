"""A policy that reloads when its files change."""

import logging
from collections.abc import Callable
from pathlib import Path
from threading import Event, Thread

from modstream.errors import InputError, ScorerUnavailableError
from modstream.policy.loading import load_policy
from modstream.policy.policy import Policy
from modstream.scoring import ModelInfo

POLL_SECONDS = 0.5

_BLANK = b" \t\r\n\0\xef\xbb\xbf\xff\xfe"  # spaces and byte-order marks, in UTF-8 or UTF-16

logger = logging.getLogger(__name__)
Stamp = tuple[int, int, int] | None


class LivePolicy:
    """Reloads in the background. A broken file leaves `current` as it was and sets `error`.

    `model` gives the model in use, against which the policy's categories are checked.
    `on_load` is called with each policy before it comes into force.
    """

    def __init__(
        self,
        path: Path | str,
        model: Callable[[], ModelInfo] | None = None,
        on_load: Callable[[Policy], None] | None = None,
    ) -> None:
        self._path = Path(path)
        self._model = model
        self._on_load = on_load
        self._once_had_content: set[Path] = set()
        self._stamps: dict[Path, Stamp] = {}
        self._checked_against: ModelInfo | None = None
        self.current = self._load()
        self.error: str | None = None
        self._closed = Event()
        Thread(target=self._watch, name="policy-reload", daemon=True).start()

    def close(self) -> None:
        self._closed.set()

    def _watch(self) -> None:
        previous = self._stamps
        while not self._closed.wait(POLL_SECONDS):
            stamps = {path: _stamp(path) for path in self._stamps}
            changed = stamps != self._stamps or self._model_now() != self._checked_against
            # Wait until the files stop changing: a half-written one may well be valid.
            if changed and stamps == previous:
                self._reload()
            previous = stamps

    def _reload(self) -> None:
        try:
            policy = self._load()
        except Exception as error:  # the watcher must survive any failure
            self.error = str(error)
            logger.error("keeping the last good policy: %s", error)
            return
        if policy.digest != self.current.digest or self.error:
            logger.info("policy %s is in force", policy.digest)
        self.current, self.error = policy, None

    def _load(self) -> Policy:
        self._stamps = {}
        self._checked_against = self._model_now()
        policy = load_policy(self._path, self._checked_against, self._read)
        if self._on_load:
            self._on_load(policy)
        return policy

    def _read(self, path: Path) -> bytes:
        self._stamps[path] = _stamp(path)
        content = path.read_bytes()
        if content.strip(_BLANK):
            self._once_had_content.add(path)
        elif path in self._once_had_content:  # what a failed export or a full disk leaves behind
            raise InputError("has become empty; to clear it on purpose, leave the line `# empty`")
        return content

    def _model_now(self) -> ModelInfo | None:
        try:
            return self._model() if self._model else None
        except ScorerUnavailableError:
            return self._checked_against


def _stamp(path: Path) -> Stamp:
    """Follows symbolic links, so a ConfigMap's swap shows as another inode."""
    try:
        status = path.stat()
    except (OSError, ValueError):
        return None
    return status.st_ino, status.st_size, status.st_ctime_ns
