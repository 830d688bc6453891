"""One batch of input records in; a verdict or a dead letter out for each that needs one."""

import logging
from collections.abc import Sequence

from kafka.consumer.fetcher import ConsumerRecord

from modstream.failure import Failure
from modstream.moderator import Moderator
from modstream_worker.decoders import Decoder, Skip
from modstream_worker.kafka.producer import Parcel
from modstream_worker.settings import OutputSettings
from modstream_worker.stream.records import ages, source
from modstream_worker.stream.routing import Outputs, Router
from modstream_worker.telemetry import metrics
from modstream_worker.telemetry.observe import observe_verdicts

log = logging.getLogger(__name__)


class Processor:
    """Decodes, moderates and routes a batch. Thread-safe."""

    def __init__(
        self, decoder: Decoder, moderator: Moderator, router: Router, options: OutputSettings
    ) -> None:
        self._decoder = decoder
        self._moderator = moderator
        self._router = router
        self._options = options
        # Only a warning, since a later model or policy may bring the category.
        known = {*moderator.scorer.model().labels, *moderator.policy.categories}
        for category in sorted(router.categories - known):
            log.warning("CATEGORY_TOPICS: neither the model nor the policy has %s", category)

    def process(self, records: Sequence[ConsumerRecord]) -> Outputs:
        """Raises `ScorerUnavailableError`, and may then be called again."""
        outputs, wanted, items = Outputs(), [], []
        with metrics.STAGE.labels("decode").time():
            for record, item in zip(records, map(self._decoder.decode, records), strict=True):
                if type(item) is Skip:
                    outputs.skipped[item] += 1
                else:
                    wanted.append(record)
                    items.append(item)
        options = self._options
        results = self._moderator.moderate_many(
            items, explain=options.explain, mask=options.masked, echo=options.text
        )
        with metrics.STAGE.labels("encode").time():
            for record, result in zip(wanted, results, strict=True):
                if isinstance(result, Failure):
                    self._router.add_dead_letter(outputs, record, result)
                else:
                    result.source = source(record)
                    self._router.add_verdict(outputs, record, result)
        return outputs

    def parcels(self, outputs: Outputs) -> list[Parcel]:
        return self._router.parcels(outputs)


def observe_published(
    moderator: Moderator, records: Sequence[ConsumerRecord], outputs: Outputs
) -> None:
    """Counts a batch in the metrics, once its outputs are acknowledged."""
    metrics.RECORDS.inc(len(records))
    metrics.BATCH_RECORDS.observe(len(records))
    metrics.END_TO_END.observe(ages(records))
    observe_verdicts(outputs.verdicts, moderator.policy)
    for cause in outputs.causes:
        metrics.DEAD_LETTERS.labels(cause).inc()
    for reason, count in outputs.skipped.items():
        metrics.SKIPPED.labels(reason).inc(count)
