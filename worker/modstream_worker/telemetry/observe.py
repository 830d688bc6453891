"""Turns what the moderator does into metrics."""

from collections import Counter
from collections.abc import Sequence

from modstream.moderator import BatchReport
from modstream.policy import Policy
from modstream.verdict import Verdict
from modstream_worker.telemetry import metrics


def observe_batch(report: BatchReport) -> None:
    metrics.CACHE_LOOKUPS.labels("hit").inc(report.cached)
    metrics.CACHE_LOOKUPS.labels("miss").inc(report.scored)
    metrics.SCORED_TEXTS.inc(report.scored)
    metrics.ESCALATED_TEXTS.inc(report.escalated)
    for stage, seconds in report.seconds.items():
        metrics.STAGE.labels(stage).observe(seconds)


def observe_verdicts(verdicts: Sequence[Verdict], policy: Policy) -> None:
    mix = Counter([(verdict.action, verdict.surface) for verdict in verdicts])
    for (action, surface), count in mix.items():
        named = surface is not None and str(surface) in policy.surfaces
        metrics.VERDICTS.labels(action, surface if named else "other").inc(count)
    reasons = Counter(
        labels
        for verdict in verdicts
        if verdict.reasons
        for labels in {(r.kind, r.category or "", r.rule or "", r.action) for r in verdict.reasons}
    )
    for labels, count in reasons.items():
        metrics.REASONS.labels(*labels).inc(count)
    metrics.SCORE.observe([verdict.score for verdict in verdicts])
