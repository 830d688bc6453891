"""JSON logs: one object a line on standard error."""

import json
import logging
import os
import sys
import time
from datetime import UTC, datetime

_REPEAT_SECONDS = 30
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


class _KafkaRepeats(logging.Filter):
    """In an outage kafka-python logs every retry; each of its lines may speak only now and then."""

    def __init__(self) -> None:
        super().__init__()
        self._silent_until: dict[tuple[str, int], float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        if not record.name.startswith("kafka."):
            return True
        origin, now = (record.pathname, record.lineno), time.monotonic()
        if now < self._silent_until.get(origin, 0):
            return False
        self._silent_until[origin] = now + _REPEAT_SECONDS
        return True


def configure_logging(level: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter())
    handler.addFilter(_KafkaRepeats())
    logging.basicConfig(level=level, handlers=[handler], force=True)
    logging.captureWarnings(True)
    sys.excepthook = lambda *error: logging.critical("crashed", exc_info=error)
    # gRPC's C core writes plain lines itself. What matters in them is in the errors that we log.
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    # Below WARNING, kafka-python logs whole records and login exchanges.
    logging.getLogger("kafka").setLevel(max(logging.WARNING, logging.root.level))
    # It warns of each hand-over, during which the worker holds up its I/O thread on purpose.
    logging.getLogger("kafka.net.selector").setLevel(logging.ERROR)
