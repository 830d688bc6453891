"""The console's own metrics."""

from prometheus_client import Counter, Gauge

from modstream_worker.telemetry.metrics import REGISTRY

INTAKE = Counter(
    "modstream_review_intake_total",
    "Verdicts that the console acted on, by what became of them",
    ["result"],
    registry=REGISTRY,
)
DECISIONS = Counter(
    "modstream_review_decisions_total", "Decisions stored", ["action"], registry=REGISTRY
)
EXPIRED = Counter(
    "modstream_review_expired_total",
    "Texts deleted before anyone had decided on them",
    registry=REGISTRY,
)
WAITING = Gauge("modstream_review_waiting_items", "Items in the queue", registry=REGISTRY)
OLDEST = Gauge(
    "modstream_review_oldest_item_age_seconds", "Age of the oldest of them", registry=REGISTRY
)
UNPUBLISHED = Gauge(
    "modstream_review_unpublished_decisions",
    "Decisions that Kafka has not yet acknowledged",
    registry=REGISTRY,
)
