"""The spans that drove the model's score, asked for only when an item is on screen."""

import time
from collections.abc import Generator

from modstream.errors import ScorerUnavailableError
from modstream.item import Item
from modstream.moderator import Moderator
from modstream.verdict import Evidence
from modstream_worker.scoring.factory import open_moderator
from modstream_worker.settings import RedisSettings, Settings


class Explainer:
    """Thread-safe. Reviewers can work without it, so the console does not wait for the model."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings.model_copy(update={"policy": None, "redis": RedisSettings()})
        self._moderator: Moderator | None = None

    def keep_open(self) -> Generator[None]:
        with open_moderator(self._settings) as self._moderator:
            while True:
                yield
                time.sleep(0.5)

    def spans(self, text: str | dict[str, str]) -> list[Evidence]:
        """Raises `ScorerUnavailableError`."""
        if self._moderator is None:
            raise ScorerUnavailableError("the model has not answered yet")
        return self._moderator.moderate(Item(text), explain=True).spans or []
