"""kafka-python's fetcher, with its repairs."""

from collections.abc import Iterator
from typing import Any

from kafka.consumer import fetcher

from modstream_worker.kafka.compat.record_limits import BoundedBatches

BYTES_PER_SLOT = 512
_RECORDS_PER_STEP = 8


class Fetcher(fetcher.Fetcher):
    class PartitionRecords(fetcher.Fetcher.PartitionRecords):
        def _unpack_records(self, partition: Any, batches: Any, *rest: Any) -> Iterator[Any]:
            self.batches = BoundedBatches(batches)
            return super()._unpack_records(partition, self.batches, *rest)

    def expanded_bytes(self) -> dict[Any, int]:
        begun = (self._next_partition_records, *self._paused_partition_records.values())
        return {part.topic_partition: part.batches.expanded_bytes for part in begun if part}

    def _append(self, drained: Any, part: Any, slots: int, *rest: Any) -> int:
        """A large record takes several of a poll's slots, which bounds the poll in bytes."""
        before = part.bytes_read
        count = super()._append(drained, part, min(slots, _RECORDS_PER_STEP), *rest)
        return max(count, (part.bytes_read - before) // BYTES_PER_SLOT)

    async def _clean_done_fetch_futures(self) -> None:
        """Keeps a fetch that ends just after `poll` found nothing, or it would wake nobody."""
        if not self._completed_fetches:
            await super()._clean_done_fetch_futures()

    async def _send_list_offsets_requests(self, timestamps: Any) -> tuple[Any, set[Any]]:
        """Asks again for a partition without a leader, which the library leaves out in silence."""
        leader_of = self._manager.cluster.leader_for_partition
        leaderless = {each for each in timestamps if leader_of(each) in (None, -1)}
        offsets, to_retry = await super()._send_list_offsets_requests(timestamps)
        return offsets, to_retry | leaderless
