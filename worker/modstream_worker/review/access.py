"""Who a request comes from, and whether another site made the browser send it."""

import asyncio
import base64
import re
from concurrent.futures import ThreadPoolExecutor
from hashlib import sha256
from http import HTTPStatus
from ipaddress import ip_address

import bcrypt
from aiohttp import web

from modstream.errors import InputError
from modstream_worker.http.responses import RefusalError
from modstream_worker.http.server import is_loopback
from modstream_worker.settings import ReviewSettings, SettingsError, read_secret

LOCAL_REVIEWER = "local"
_NAME = r"[^\s:,#][^\0-\x1f:,]{0,99}"
_ENTRY = re.compile(rf"({_NAME}):(\$2[aby]\$\d\d\$[./A-Za-z0-9]{{53}})")
_PASSWORD_BYTES = 72  # all that bcrypt reads
_SHORTEST_PASSWORD = 8
_CHALLENGE = {"WWW-Authenticate": 'Basic realm="modstream", charset="UTF-8"'}


class Access:
    """Raises `SettingsError` if the settings would let strangers in."""

    def __init__(self, settings: ReviewSettings) -> None:
        self._settings = settings
        self._by_password = bool(settings.reviewers or settings.reviewers_file)
        self._accepted: set[bytes] = set()  # bcrypt is too slow to run for every request
        self._checking = ThreadPoolExecutor(1)  # so that guessing takes one core at most
        if self._by_password:
            if not self._hashes():
                raise SettingsError("MODSTREAM_REVIEW__REVIEWERS or its file names nobody")
        elif not (settings.proxy_header or is_loopback(settings.host)):
            raise SettingsError(
                f"listening on {settings.host} needs MODSTREAM_REVIEW__REVIEWERS, "
                "MODSTREAM_REVIEW__REVIEWERS_FILE or MODSTREAM_REVIEW__PROXY_HEADER"
            )

    async def reviewer(self, request: web.Request) -> str:
        """Raises `RefusalError`."""
        if self._by_password:
            return await self._logged_in(request.headers.get("Authorization", ""))
        if self._settings.proxy_header:
            return self._named_by_proxy(request, self._settings.proxy_header)
        # Another site can point a name of its own at loopback, and would then be same-origin.
        if not is_loopback(re.sub(r":\d+$", "", request.host).strip("[]")):
            raise RefusalError(
                HTTPStatus.FORBIDDEN, "without named reviewers, open the console as localhost"
            )
        return LOCAL_REVIEWER

    async def _logged_in(self, authorization: str) -> str:
        name, password = _credentials(authorization)
        hashes = self._hashes()
        if name and hashes:
            hashed = hashes.get(name) or next(iter(hashes.values()))  # so timing reveals no names
            if await self._matches(password[:_PASSWORD_BYTES], hashed) and name in hashes:
                return name
        raise RefusalError(
            HTTPStatus.UNAUTHORIZED, "give a reviewer's name and password", _CHALLENGE
        )

    async def _matches(self, password: bytes, hashed: bytes) -> bool:
        proof = sha256(hashed + password).digest()
        if proof in self._accepted:
            return True
        if right := await asyncio.wrap_future(
            self._checking.submit(bcrypt.checkpw, password, hashed)
        ):
            self._accepted.add(proof)
        return right

    def _hashes(self) -> dict[str, bytes]:
        listed = read_secret(self._settings.reviewers, self._settings.reviewers_file) or ""
        entries = re.split(r"[,\n]", re.sub(r"(?m)^\s*#.*", "", listed))
        hashes = {}
        for number, entry in enumerate(filter(None, map(str.strip, entries)), 1):
            if not (found := _ENTRY.fullmatch(entry)):
                raise SettingsError(
                    f"MODSTREAM_REVIEW__REVIEWERS: entry {number} is not name:bcrypt-hash; "
                    "`modstream review --hash-password NAME` writes one"
                )
            hashes[found[1]] = found[2].encode()
        return hashes

    def _named_by_proxy(self, request: web.Request, header: str) -> str:
        peer = ip_address(request.remote or "")
        if not any(peer in network for network in self._settings.proxy_networks):
            raise RefusalError(HTTPStatus.FORBIDDEN, "open the console through its proxy")
        # A second value may be the client's own, which the proxy only added to.
        names = request.headers.getall(header, [])
        if len(names) != 1 or not (0 < len(names[0]) <= 200 and names[0].isprintable()):
            raise RefusalError(HTTPStatus.FORBIDDEN, "the proxy did not name one reviewer")
        return names[0]


def refuse_other_sites(request: web.Request) -> None:
    """A browser adds the login to the requests of any page, but says which site made them."""
    site, origin = request.headers.get("Sec-Fetch-Site"), request.headers.get("Origin")
    if site:
        own = site in ("same-origin", "none")
    else:
        own = origin is None or origin.partition("://")[2] == request.host
    if not own:
        raise RefusalError(HTTPStatus.FORBIDDEN, "another site cannot use the console")


def reviewer_entry(name: str, password: str) -> str:
    if not re.fullmatch(_NAME, name):
        raise InputError("a name has 1 to 100 characters, and no colon or comma")
    if len(password) < _SHORTEST_PASSWORD or len(password.encode()) > _PASSWORD_BYTES:
        raise InputError(
            f"a password has at least {_SHORTEST_PASSWORD} characters, "
            f"and at most {_PASSWORD_BYTES} bytes"
        )
    return f"{name}:{bcrypt.hashpw(password.encode(), bcrypt.gensalt()).decode()}"


def _credentials(authorization: str) -> tuple[str, bytes]:
    scheme, _, encoded = authorization.partition(" ")
    try:
        name, _, password = base64.b64decode(encoded).partition(b":")
        return name.decode() if scheme.lower() == "basic" else "", password
    except ValueError:
        return "", b""
