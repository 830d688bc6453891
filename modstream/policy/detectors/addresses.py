"""Links and e-mail addresses."""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from ipaddress import ip_address

from publicsuffixlist import PublicSuffixList

from modstream.policy.detectors.disguises import Detection
from modstream.policy.plain_text import END

# Most top-level domains are also words or file types (`readme.md`, `hello.world`), so a link needs
# a scheme, `www` or a path. Common ones need none; unmistakable ones may follow a disguised dot.
_UNMISTAKABLE = frozenset("com cn net org cc top vip xyz".split())
_COMMON = _UNMISTAKABLE.union(
    "io me tv co info biz club site shop icu fun online edu gov hk tw jp ru".split()
)
_NOT_HOSTS = frozenset(["asp.net", "vb.net", "ado.net"])
_CONTEXT = 80  # characters before a host that may be the rest of an e-mail address

_DOT = r"(?:\.(?! )| \. | ?(?:[。点丶·・]|[(\[{【](?:\.|点|dot)[)\]}】]) ?| dot )"
_LABEL = r"(?>[a-z0-9](?: [a-z0-9](?![a-z0-9])){1,62}|[a-z0-9][a-z0-9-]{0,62})"
_PATH = r"(?::\d{2,5})?(?:[/?#][a-z0-9._~%+=&#?/:@*$-]*[a-z0-9/=_-]|/)?"
_SCHEME = r"(?:h[tx]{2}ps?|ftp)://"

_ADDRESS = re.compile(
    rf"(?=[a-z0-9])(?:{_SCHEME}(?:[a-z0-9._:%-]{{1,256}}@)?"
    rf"(?:[a-z0-9_-]+(?:[.。][a-z0-9_-]+)+{_PATH}|[^\s{END},。]+)"
    rf"|(?<![a-z0-9-])(?P<host>{_LABEL}(?:{_DOT}(?!{_SCHEME}){_LABEL}){{1,8}})(?P<path>{_PATH}))"
)
_LABELS = re.compile(rf"({_LABEL})(?:{_DOT}|\Z)")
_SENTENCE_THEN_HOST = re.compile(r"[a-z0-9-]+ ?。 ?(?=[a-z0-9-]+\.[a-z0-9])")
_MAILBOX = re.compile(
    r"[a-z0-9零一二三四五六七八九][a-z0-9零一二三四五六七八九._+-]{0,63}"
    r"(?:[@#]| @ | ?(?:艾特|[(\[{【](?:at|@)[)\]}】]) ?)\Z"
)
_PORT_OR_PAGE = re.compile(r":|/[a-z]")  # tells an IP address from a version or a subnet
_HOST_AS_SENT = re.compile(r"(?:[a-z]+://(?:[^/?#\\]*@)?)?([^/?#:\\]*)")


def find_addresses(text: str) -> Iterator[Detection]:
    at = 0
    while found := _ADDRESS.search(text, at):
        at = found.end()
        if not found["host"]:
            yield "url", *found.span()
        elif sentence_end := _SENTENCE_THEN_HOST.match(found["host"]):
            at = found.start() + sentence_end.end()
        elif not (end := _end_of_address(found)):
            at = found.end("host")
        elif mailbox := _MAILBOX.search(text, max(0, found.start() - _CONTEXT), found.start()):
            yield "email", mailbox.start(), end
        elif not text.startswith("@", end):  # else it was the first half of an e-mail address
            yield "url", found.start(), end


def is_allowed(link: str, domains: Sequence[str]) -> bool:
    """Whether the link leads to one of the domains, or to a subdomain."""
    found = _HOST_AS_SENT.match(link.lower())
    return bool(found and f".{found[1]}".endswith(tuple(f".{domain}" for domain in domains)))


def is_domain(name: str) -> bool:
    return bool(re.fullmatch(r"[a-z0-9.-]+", name) and _suffixes().publicsuffix(name))


def _end_of_address(found: re.Match[str]) -> int | None:
    """Where the longest host that these labels spell ends, with its path if it has one."""
    labels = list(_LABELS.finditer(found.string, *found.span("host")))
    names = [label[1].replace(" ", "") for label in labels]
    if _PORT_OR_PAGE.match(found["path"]) and _is_ip_address(found["host"]):
        return found.end()
    for count in range(len(names), 1, -1):
        host, last, end = ".".join(names[:count]), names[count - 1], labels[count - 1].end(1)
        has_path = count == len(names) and found["path"].startswith("/")
        is_plain = found.string[found.start() : end] == host
        is_likely = last in (_COMMON if is_plain else _UNMISTAKABLE)
        if is_likely or (names[0] == "www" and count > 2) or (is_plain and has_path):
            is_file = found.string.startswith(".", end) and last not in _UNMISTAKABLE
            if host not in _NOT_HOSTS and not (is_file and count < len(names)) and is_domain(host):
                return found.end() if count == len(names) else end
    return None


def _is_ip_address(host: str) -> bool:
    try:
        return bool(ip_address(host))
    except ValueError:
        return False


@cache
def _suffixes() -> PublicSuffixList:
    return PublicSuffixList(accept_unknown=False, only_icann=True)
