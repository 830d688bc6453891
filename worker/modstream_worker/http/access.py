"""Who may ask for verdicts."""

import hmac
from http import HTTPStatus

from aiohttp import web

from modstream_worker.http.responses import RefusalError
from modstream_worker.http.server import is_loopback
from modstream_worker.settings import HttpSettings, SettingsError, read_secret


def required_key(settings: HttpSettings) -> str | None:
    """The API key. Only loopback goes without one, unless the operator says otherwise."""
    if settings.api_key and settings.api_key_file:
        raise SettingsError("set MODSTREAM_HTTP__API_KEY or MODSTREAM_HTTP__API_KEY_FILE, not both")
    key = read_secret(settings.api_key, settings.api_key_file)
    if key is not None and not key.strip():
        raise SettingsError("MODSTREAM_HTTP__API_KEY or its file is blank")
    if not (key or settings.allow_anonymous or is_loopback(settings.host)):
        raise SettingsError(
            f"listening on {settings.host} needs MODSTREAM_HTTP__API_KEY, "
            "or MODSTREAM_HTTP__ALLOW_ANONYMOUS=true"
        )
    return key and key.strip()


def check_key(request: web.Request, api_key: str | None) -> None:
    if not api_key:
        return
    scheme, _, key = request.headers.get("Authorization", "").partition(" ")
    sent = key.strip().encode(errors="replace")
    if not (scheme.lower() == "bearer" and hmac.compare_digest(sent, api_key.encode())):
        problem = "send the API key as `Authorization: Bearer KEY`"
        raise RefusalError(HTTPStatus.UNAUTHORIZED, problem, {"WWW-Authenticate": "Bearer"})
