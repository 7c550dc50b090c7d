"""The allow list of image hosts."""

import re
from collections.abc import Iterable
from contextlib import suppress

from yarl import URL

from mser_ocr.errors import InputError


class HostList:
    """Matches a host on any port. `*.example.com` matches subdomains at any depth."""

    def __init__(self, patterns: Iterable[str]) -> None:
        self._patterns = [_normalise_pattern(pattern) for pattern in patterns]

    def is_allowed(self, url: URL) -> bool:
        host = (url.raw_host or "").lower().removesuffix(".")
        return url.scheme in ("http", "https") and any(
            host.endswith(pattern[1:]) if pattern.startswith("*.") else host == pattern
            for pattern in self._patterns
        )


def _normalise_pattern(pattern: str) -> str:
    """Also accept `https://host:8443/`, as copied from a catalogue."""
    authority = re.sub(r"^(https?:)?//", "", pattern.strip().lower())
    wildcard = "*." if authority.startswith("*.") else ""
    with suppress(ValueError):
        url = URL(f"http://{authority.removeprefix(wildcard)}")
        host = (url.raw_host or "").removesuffix(".")
        if re.fullmatch(r"[\w.:-]+", host) and url.path_qs == "/" and not url.user:
            return wildcard + host
    raise InputError(
        f"--image-host {pattern!r} is not a host name such as img.example.com or *.example.com"
    )
