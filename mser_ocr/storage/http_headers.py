"""Validators for conditional requests, and Retry-After."""

import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime

# A stored validator is an ETag as sent, or this prefix and a Last-Modified date.
_LAST_MODIFIED_PREFIX = "last-modified:"


def get_validator(headers: Mapping[str, str]) -> str:
    etag, modified = headers.get("ETag", ""), headers.get("Last-Modified", "")
    if etag and etag.isascii():
        return etag
    # A file that was modified in the second of the reply could change again within that second.
    if modified and modified.isascii() and modified != headers.get("Date"):
        return _LAST_MODIFIED_PREFIX + modified
    return ""


def make_conditions(validator: str) -> dict[str, str]:
    if validator.startswith(_LAST_MODIFIED_PREFIX):
        return {"If-Modified-Since": validator.removeprefix(_LAST_MODIFIED_PREFIX)}
    return {"If-None-Match": validator} if validator else {}


def parse_retry_after(value: str) -> float:
    """Return seconds. `value` is a number of seconds or an HTTP date."""
    try:
        if value.strip().isdecimal():
            return float(value)
        return parsedate_to_datetime(value).timestamp() - time.time()
    except ValueError:
        return 0
