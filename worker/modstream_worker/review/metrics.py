"""The console's own metrics."""

from modstream_worker.telemetry.metrics import counter, gauge

INTAKE = counter(
    "modstream_review_intake_total",
    "Verdicts that the console acted on, by what became of them",
    "result",
)
DECISIONS = counter("modstream_review_decisions_total", "Decisions stored", "action")
EXPIRED = counter(
    "modstream_review_expired_total", "Texts deleted before anyone had decided on them"
)
WAITING = gauge("modstream_review_waiting_items", "Items in the queue")
OLDEST = gauge("modstream_review_oldest_item_age_seconds", "Age of the oldest of them")
UNPUBLISHED = gauge(
    "modstream_review_unpublished_decisions", "Decisions that Kafka has not yet acknowledged"
)
