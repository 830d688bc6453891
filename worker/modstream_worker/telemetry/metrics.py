"""Every metric, declared once. No label takes its values from what senders write."""

import threading
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from numpy.typing import ArrayLike
from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    disable_created_metrics,
)
from prometheus_client.core import GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

disable_created_metrics()
REGISTRY = CollectorRegistry()
ProcessCollector(registry=REGISTRY)

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300)


class BulkHistogram(Collector):
    """A histogram that observes a whole batch in one step, not a lock and a loop per value."""

    def __init__(self, name: str, documentation: str, buckets: Sequence[float]) -> None:
        self._name = name
        self._documentation = documentation
        self._bounds = np.array([*buckets, np.inf])
        self._counts = np.zeros(len(self._bounds), np.int64)
        self._sum = 0.0
        self._lock = threading.Lock()
        REGISTRY.register(self)

    def observe(self, values: ArrayLike) -> None:
        numbers = np.asarray(values, np.float64)
        counts = np.bincount(self._bounds.searchsorted(numbers), minlength=len(self._bounds))
        with self._lock:
            self._counts += counts
            self._sum += float(numbers.sum())

    def collect(self) -> Iterator[HistogramMetricFamily]:
        with self._lock:
            counts, total = self._counts.cumsum().tolist(), self._sum
        buckets = list(zip(map(floatToGoString, self._bounds), counts, strict=True))
        yield HistogramMetricFamily(self._name, self._documentation, buckets, total)


class DigestGauge(Collector):
    """One series whose label is read at each scrape, so that old digests leave none behind."""

    def __init__(self, name: str, documentation: str) -> None:
        self._name = name
        self._documentation = documentation
        self._digest: Callable[[], str] | None = None
        REGISTRY.register(self)

    def follow(self, digest: Callable[[], str]) -> None:
        self._digest = digest

    def collect(self) -> Iterator[GaugeMetricFamily]:
        family = GaugeMetricFamily(self._name, self._documentation, labels=["digest"])
        if self._digest:
            family.add_metric([self._digest()], 1)
        yield family


def counter(name: str, documentation: str, *labels: str) -> Counter:
    return Counter(name, documentation, labels, registry=REGISTRY)


def gauge(name: str, documentation: str, *labels: str) -> Gauge:
    return Gauge(name, documentation, labels, registry=REGISTRY)


RECORDS = counter("modstream_records_total", "Input records whose output Kafka has acknowledged")
VERDICTS = counter(
    "modstream_verdicts_total",
    "Verdicts; a surface that the policy does not name counts as `other`",
    "action",
    "surface",
)
REASONS = counter(
    "modstream_reasons_total",
    "Verdicts with each reason; the bundle and the policy name the categories and rules",
    "kind",
    "category",
    "rule",
    "action",
)
SKIPPED = counter("modstream_skipped_records_total", "Change events that need no verdict", "reason")
DEAD_LETTERS = counter("modstream_dead_letters_total", "Dead letters", "reason")
SCORE = BulkHistogram(
    "modstream_score", "Scores of verdicts", [tenth / 10 for tenth in range(1, 11)]
)

LAG = gauge(
    "modstream_lag_records", "Records still to moderate in a partition", "topic", "partition"
)
UNREADABLE_PARTITIONS = gauge(
    "modstream_unreadable_partitions", "Assigned partitions whose leader is missing or silent"
)
LOST_RECORDS = counter(
    "modstream_lost_records_total",
    "Input offsets that Kafka deleted before they were read",
    "topic",
)
OLDEST_RECORD_AGE = gauge(
    "modstream_oldest_record_age_seconds", "Age of the oldest record fetched but not yet published"
)
END_TO_END = BulkHistogram(
    "modstream_end_to_end_seconds",
    "Time from a record's timestamp to the acknowledgement of its output",
    _SECONDS,
)
STAGE = Histogram(
    "modstream_stage_seconds",
    "Time per batch in `decode`, `cache`, `model`, `policy`, `encode` and `publish`",
    ["stage"],
    buckets=_SECONDS,
    registry=REGISTRY,
)
BATCH_RECORDS = Histogram(
    "modstream_batch_records",
    "Records per batch",
    buckets=[2**power for power in range(12)],
    registry=REGISTRY,
)
BATCHES_IN_FLIGHT = gauge("modstream_batches_in_flight", "Batches being scored or published")
PAUSED = gauge("modstream_paused", "1 while fetching waits for the model or the broker")
REBALANCES = counter("modstream_rebalances_total", "Partition assignments received")

CACHE_LOOKUPS = counter(
    "modstream_cache_lookups_total", "Distinct texts in each batch, by `hit` or `miss`", "result"
)
SCORED_TEXTS = counter("modstream_scored_texts_total", "Texts that the model scored")
ESCALATED_TEXTS = counter(
    "modstream_escalated_texts_total", "Texts that a two-stage bundle passed to its full model"
)

DEPENDENCY_UP = gauge(
    "modstream_dependency_up", "1 while `kafka`, `model`, `redis` or `registry` works", "dependency"
)
DEPENDENCY_ERRORS = counter(
    "modstream_dependency_errors_total",
    "Failed calls to `kafka`, `model`, `redis` or `registry`",
    "dependency",
)
MODEL = DigestGauge("modstream_model_info", "1 for the model in use")
POLICY = DigestGauge("modstream_policy_info", "1 for the policy in use")
MODEL_DEVICE = gauge(
    "modstream_model_device", "1 for where the model runs: `cpu` or `gpu`", "device"
)
POLICY_BROKEN = gauge(
    "modstream_policy_broken", "1 while the policy file is broken and the last good one applies"
)

HTTP_REQUEST = Histogram(
    "modstream_http_request_seconds",
    "Time that `modstream serve` took to answer `/v1/moderate`",
    ["status"],
    buckets=_SECONDS,
    registry=REGISTRY,
)
