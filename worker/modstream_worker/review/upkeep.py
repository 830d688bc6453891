"""The console's periodic maintenance."""

import time
from collections.abc import Generator

from modstream_worker.review import metrics
from modstream_worker.review.database import Database
from modstream_worker.review.figures import backlog
from modstream_worker.review.retention import delete_older_than
from modstream_worker.review.tables import days_ago
from modstream_worker.settings import ReviewSettings

_INTERVAL_SECONDS = 10


def upkeep(database: Database, settings: ReviewSettings) -> Generator[None]:
    """Deletes old texts, and measures the backlog for the metrics."""
    while True:
        while delete_older_than(database, days_ago(settings.retention_days)):
            yield
            time.sleep(0.02)  # lets a waiting reviewer write
        database.erase_deleted()
        if settings.metrics_port is not None:
            figures = backlog(database)
            metrics.WAITING.set(figures["waiting"])
            metrics.OLDEST.set(figures["oldest_seconds"])
            metrics.UNPUBLISHED.set(figures["unpublished"])
        for _ in range(_INTERVAL_SECONDS):
            yield
            time.sleep(1)
