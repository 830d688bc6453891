"""Finds the text that kills Triton every time, among those in flight when it dies."""

from collections import OrderedDict
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, nullcontext
from threading import Lock

from modstream.scoring import Scores
from modstream_worker.scoring.triton_channel import DeadlineError, ReplicaLostError, TritonChannel

# After this many crashes a text is sent alone, and after this many it fails without being sent.
_ALONE_AFTER, _FAILED_AFTER = 2, 4
_REPLICAS_TRIED = 3
_REMEMBERED_TEXTS = 65_536

Request = Callable[[TritonChannel], Scores]


class CrashFinder:
    """Counts the crashes that each text has been in since it was last scored. Thread-safe.

    `probe` raises unless the channel's replica scores a known-good text.
    """

    def __init__(self, channel: TritonChannel, probe: Callable[[TritonChannel], None]) -> None:
        self._channel, self._probe = channel, probe
        self._crashes: OrderedDict[int, int] = OrderedDict()  # by a text's hash, oldest first
        self._counting, self._trying_alone = Lock(), Lock()

    def must_go_alone(self, texts: Sequence[str]) -> list[bool]:
        return [crashes >= _ALONE_AFTER for crashes in self._counts(texts)]

    def send(self, texts: Sequence[str], request: Request) -> Scores | None:
        """Runs `request`, which sends `texts`. None for a single text known to crash Triton."""
        crashes = max(self._counts(texts))
        if crashes >= _FAILED_AFTER and len(texts) == 1:
            return None
        if not crashes:
            try:
                return request(self._channel)
            except ReplicaLostError:
                self._add_crash(texts)
            except DeadlineError:  # a dead backend never answers the long requests that it held
                self._add_crash(texts)
                raise
        with self._trying_alone if crashes >= _ALONE_AFTER else nullcontext():
            return self._try_suspects(texts, request)

    def forget(self) -> None:
        with self._counting:
            self._crashes.clear()

    def _try_suspects(self, texts: Sequence[str], request: Request) -> Scores:
        """For texts that were in a crash: another counts only if the replica has just worked."""
        with closing(self._working_replica()) as replica:
            try:
                try:
                    scores = request(replica)
                except DeadlineError:
                    self._probe(replica)  # slow, or dead?
                    raise
            except ReplicaLostError:
                self._add_crash(texts)
                raise
        with self._counting:
            for text in texts:
                self._crashes.pop(hash(text), None)
        return scores

    def _working_replica(self, tries: int = _REPLICAS_TRIED) -> TritonChannel:
        try:
            with ExitStack() as on_failure:
                replica = on_failure.enter_context(closing(self._channel.to_one_replica()))
                self._probe(replica)
                on_failure.pop_all()
                return replica
        except ReplicaLostError:
            if tries == 1:
                raise
            return self._working_replica(tries - 1)

    def _counts(self, texts: Sequence[str]) -> list[int]:
        return [self._crashes.get(hash(text), 0) for text in texts]

    def _add_crash(self, texts: Sequence[str]) -> None:
        with self._counting:
            for key in set(map(hash, texts)):
                self._crashes[key] = self._crashes.pop(key, 0) + 1
            while len(self._crashes) > _REMEMBERED_TEXTS:
                self._crashes.popitem(last=False)
