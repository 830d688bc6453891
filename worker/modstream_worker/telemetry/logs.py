"""JSON logs: one object a line on standard error."""

import json
import logging
import os
import sys
import time
from dataclasses import dataclass
from datetime import UTC, datetime

_REPEATS, _REPEAT_SECONDS = 20, 30
_STANDARD_FIELDS = {*vars(logging.makeLogRecord({})), "message", "asctime"}


class JsonFormatter(logging.Formatter):
    """Writes the message, and each item of `extra=` as a field of its own."""

    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname,
            "logger": record.name,
            "message": record.getMessage(),
        }
        entry |= {key: value for key, value in vars(record).items() if key not in _STANDARD_FIELDS}
        if record.exc_info:
            entry["exception"] = self.formatException(record.exc_info)
        return json.dumps(entry, default=str)


@dataclass
class _Period:
    end: float
    lines: int = 0


class _RateLimit(logging.Filter):
    """Each line of code may warn only so often. Its next message says how many were left out."""

    def __init__(self) -> None:
        super().__init__()
        self._periods: dict[tuple[str, int], _Period] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        if record.levelno < logging.WARNING:
            return True
        # In an outage, kafka-python logs every retry.
        allowed = 1 if record.name.startswith("kafka.") else _REPEATS
        origin, now = (record.pathname, record.lineno), time.monotonic()
        period = self._periods.get(origin)
        if not period or now >= period.end:
            if period and period.lines > allowed:
                record.repeats_left_out = period.lines - allowed
            period = self._periods[origin] = _Period(now + _REPEAT_SECONDS)
        period.lines += 1
        return period.lines <= allowed


def configure_logging(level: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter())
    handler.addFilter(_RateLimit())
    logging.basicConfig(level=level, handlers=[handler], force=True)
    logging.captureWarnings(True)
    sys.excepthook = lambda *error: logging.critical("crashed", exc_info=error)
    # gRPC's C core writes plain lines itself. What matters in them is in the errors that we log.
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    # Below WARNING, kafka-python logs whole records and login exchanges.
    logging.getLogger("kafka").setLevel(max(logging.WARNING, logging.root.level))
    # It warns of each hand-over, during which the worker holds up its I/O thread on purpose.
    logging.getLogger("kafka.net.selector").setLevel(logging.ERROR)
