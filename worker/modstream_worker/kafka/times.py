"""Times as people write them on a command line or in a setting."""

import re
from datetime import UTC, datetime, timedelta

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days"}


def parse_time(word: str) -> datetime:
    """`now`, an age such as `90m`, or an ISO time, local unless it names a zone.

    Raises `ValueError`.
    """
    try:
        if word == "now":
            return datetime.now(UTC)
        if age := re.fullmatch(r"(\d+)([smhd])", word):
            return datetime.now(UTC) - timedelta(**{_UNITS[age[2]]: int(age[1])})
        return datetime.fromisoformat(word).astimezone()
    except (ValueError, OverflowError):
        raise ValueError(
            "expected now, an age (90m, 2h, 7d) or a time (2025-03-01T08:00)"
        ) from None
