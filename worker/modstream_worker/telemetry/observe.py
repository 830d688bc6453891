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


def observe_verdicts(
    verdicts: Sequence[Verdict], surfaces: Sequence[str | None], policy: Policy
) -> None:
    mix = Counter(zip([verdict.action for verdict in verdicts], surfaces, strict=True))
    for (action, surface), count in mix.items():
        metrics.VERDICTS.labels(action, surface if surface in policy.surfaces else "other").inc(
            count
        )
    metrics.SCORE.observe([verdict.score for verdict in verdicts])
