"""Keeps what lets someone into a tracking store out of everything that is shown or saved."""

import re
from urllib.parse import quote, unquote

_SECRET_KEY = r"[\w.-]*(?:pass|pwd|token|secret|key|auth|sig|credential|user|uid|odbc)[\w.-]*"
_LOGIN = re.compile(r"(?<=://)(?!/)(.*)@", re.DOTALL)


def without_credentials(text: str) -> str:
    """For one address, or one word of a command line."""
    if "://" not in text:
        return text
    address, query = _split(text)
    kept = [part for part in query.split("&") if part and not re.match(_SECRET_KEY + "=", part, re.IGNORECASE)]
    return _LOGIN.sub("", address) + ("?" if kept else "") + "&".join(kept)


def login(uri: str) -> tuple[str, str] | None:
    """The user's name and password, if the address has them."""
    if (found := _LOGIN.search(_split(uri)[0])) is None:
        return None
    name, _, password = found[1].partition(":")
    return unquote(name), unquote(password)


def with_plain_login(uri: str) -> str:
    """A server's address with no secret but its user's name and password, which are escaped as a URL needs."""
    public, found = without_credentials(uri), login(uri)
    return public.replace("://", f"://{':'.join(quote(part, safe='') for part in found)}@", 1) if found else public


def _split(text: str) -> tuple[str, str]:
    """The address and its query. A password may hold a ?, and a query an @, so the ? must follow a host."""
    found = re.fullmatch(r"(.*?://(?:.*?@)??(?:[\w.-]*|\[[^\]]*\])(?::\d+)?(?:/[^@?]*)?)\?(.*)", text, re.DOTALL)
    return (found[1], found[2]) if found else (text, "")


def scrubbed(text: str) -> str:
    """For a message that may quote addresses."""
    return re.sub(r"\w://\S+", lambda address: without_credentials(address[0]), text)
