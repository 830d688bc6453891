"""Keeps every policy that judged anything, so that a verdict's digest leads back to it.

Where a Kafka is named, snapshots go to a topic, which outlives any pod. Otherwise, to a folder.
"""

import logging
from queue import SimpleQueue
from threading import Event, Thread
from typing import Protocol

from modstream.errors import ModstreamError
from modstream.policy import Policy
from modstream.policy.policy import digest_of
from modstream_worker.policy_archive.folder import FolderStore
from modstream_worker.settings import KafkaSettings

RETRY_SECONDS = 10.0
_CLOSE_SECONDS = 10

logger = logging.getLogger(__name__)


class Store(Protocol):
    """Both methods may block, and raise `ModstreamError` or `OSError`. `str` says where it is."""

    def write(self, digest: str, snapshot: bytes) -> None: ...

    def read(self, digest: str) -> bytes | None: ...


class PolicyArchive:
    """Stores in the background, and keeps trying: moderation never waits for it."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._waiting: SimpleQueue[tuple[str, bytes] | None] = SimpleQueue()
        self._digests: set[str] = set()
        self._closed = Event()
        self._thread = Thread(target=self._store_all, name="policy-archive", daemon=True)
        self._thread.start()

    def add(self, policy: Policy) -> None:
        if policy.digest not in self._digests:
            self._digests.add(policy.digest)
            self._waiting.put((policy.digest, policy.snapshot))

    def close(self) -> None:
        """Gives what is still waiting a last try."""
        self._closed.set()
        self._waiting.put(None)
        self._thread.join(_CLOSE_SECONDS)

    def _store_all(self) -> None:
        for digest, snapshot in iter(self._waiting.get, None):
            is_last_try = False
            while not (self._try_to_store(digest, snapshot) or is_last_try):
                is_last_try = self._closed.wait(RETRY_SECONDS)

    def _try_to_store(self, digest: str, snapshot: bytes) -> bool:
        try:
            self._store.write(digest, snapshot)
        except Exception as error:  # retried, whatever the cause
            logger.error("policy %s is not yet stored in %s: %s", digest, self._store, error)
            return False
        logger.info("policy %s is stored in %s", digest, self._store)
        return True


def find_snapshot(kafka: KafkaSettings, digest: str) -> bytes:
    """Raises `ModstreamError` unless the store holds exactly what the digest names."""
    if digest == (default := Policy()).digest:
        return default.snapshot
    store = open_store(kafka)
    snapshot = store.read(digest)
    if snapshot is None:
        raise ModstreamError(
            f"no policy {digest} in {store}; use the MODSTREAM_KAFKA__* settings of the "
            "process that gave the verdict"
        )
    if digest_of(snapshot) != digest:
        raise ModstreamError(f"policy {digest} in {store} is incomplete or has been altered")
    return snapshot


def open_store(kafka: KafkaSettings) -> Store:
    if "bootstrap_servers" not in kafka.model_fields_set:
        return FolderStore()
    from modstream_worker.policy_archive.topic import TopicStore  # slow to import

    return TopicStore(kafka)
