"""Fast JSON that also takes lone surrogates, as clients send when they cut an emoji in half."""

import json
from math import isfinite
from typing import Any

import msgspec

_encode = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder().decode


def to_json(value: object) -> bytes:
    try:
        return _encode(value)
    except UnicodeEncodeError:
        return json.dumps(msgspec.to_builtins(value), separators=(",", ":")).encode()


def from_json(document: bytes | str) -> Any:
    """Raises `ValueError`, whose message holds none of the document."""
    try:
        try:
            return _decode(document)
        except ValueError:
            text = document.decode() if isinstance(document, bytes) else document
            return json.loads(text, parse_float=_finite, parse_constant=_finite)
    except UnicodeDecodeError:
        raise ValueError("not UTF-8") from None
    except json.JSONDecodeError as error:
        raise ValueError(f"not JSON ({error.msg}: character {error.pos + 1})") from None
    except RecursionError:
        raise ValueError("JSON nested too deeply") from None


def _finite(number: str) -> float | None:
    """JSON has no NaN or infinity, so they could not be written back."""
    return value if isfinite(value := float(number)) else None
