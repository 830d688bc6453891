"""A verdict as a Kafka message that fits its topic, whatever its sender padded the record with."""

from bisect import bisect_left
from collections.abc import Callable, Mapping
from typing import Any

from kafka.consumer.fetcher import ConsumerRecord
from msgspec.structs import replace

from modstream.json_codec import to_json
from modstream.verdict import Reason, Verdict
from modstream_worker.kafka.topics import Message, Topic
from modstream_worker.stream.records import key_for

_HITS_WHEN_TRUNCATED = 10
_KEPT_LEVELS = 32  # some readers' JSON parsers give up at 64, and would then miss the action
_CONTAINERS = (dict, list)


def verdict_message(record: ConsumerRecord, verdict: Verdict, topic: Topic) -> Message | None:
    """None if the record's id, key and headers leave no room for even the bare decision."""
    if verdict.kept and _too_deep(verdict.kept):
        kept = {path: value for path, value in verdict.kept.items() if not _too_deep({path: value})}
        verdict = replace(verdict, kept=kept, truncated=True)
    key = key_for(record, topic)
    message = (key, to_json(verdict), record.headers)
    if topic.fits(message):
        return message
    shorter = _truncated(verdict, lambda each: topic.fits((key, to_json(each), record.headers)))
    return (key, to_json(shorter), record.headers) if shorter else None


def _too_deep(kept: Mapping[str, Any]) -> bool:
    values = list(kept.values())
    for _ in range(_KEPT_LEVELS):
        if not (nested := [value for value in values if isinstance(value, _CONTAINERS)]):
            return False
        values = [v for each in nested for v in (each.values() if isinstance(each, dict) else each)]
    return True


def _truncated(verdict: Verdict, fits: Callable[[Verdict], bool]) -> Verdict | None:
    severest: dict[str | None, Reason] = {}
    for reason in verdict.reasons:
        severest.setdefault(reason.category, reason)
    brief = replace(
        verdict,
        reasons=tuple(severest.values()),
        hits=verdict.hits[:_HITS_WHEN_TRUNCATED],
        truncated=True,
        **dict.fromkeys(("text", "masked", "spans", "kept")),
    )
    bare = replace(brief, reasons=brief.reasons[:1], hits=(), surface=None)
    base = next(filter(fits, (brief, bare)), None)
    if base is None or not verdict.kept:
        return base
    entries = sorted(verdict.kept.items(), key=_keep_order)
    count = bisect_left(
        range(len(entries)),
        True,
        key=lambda n: not fits(replace(base, kept=dict(entries[: n + 1]))),
    )
    return replace(base, kept=dict(entries[:count]) or None)


def _keep_order(entry: tuple[str, Any]) -> tuple[bool, int]:
    """Small values first and list elements last, so that padding cannot crowd out a user id."""
    return any(map(str.isdecimal, entry[0].split("."))), len(to_json(entry))
