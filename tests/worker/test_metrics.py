import time
from types import SimpleNamespace

from prometheus_client import CollectorRegistry, Histogram

from modstream_worker.telemetry import health, metrics


def test_a_bulk_histogram_reads_like_the_librarys(monkeypatch):
    ours, theirs = CollectorRegistry(), CollectorRegistry()
    monkeypatch.setattr(metrics, "REGISTRY", ours)
    values = [0, 0.25, 0.5, 0.5, 1, 7]
    bulk = metrics.BulkHistogram("sizes", "Sizes", [0.5, 1])
    bulk.observe(values)
    bulk.observe([])
    single = Histogram("sizes", "Sizes", buckets=[0.5, 1], registry=theirs)
    for value in values:
        single.observe(value)
    assert next(ours.collect()).samples == next(theirs.collect()).samples


def test_a_loop_that_stops_turning_is_no_longer_alive(monkeypatch):
    pulse = health.Pulse()
    pulse.beat()
    assert pulse.alive()
    later = time.monotonic() + health.STALL_SECONDS + 1
    monkeypatch.setattr(health, "time", SimpleNamespace(monotonic=lambda: later))
    assert not pulse.alive()
