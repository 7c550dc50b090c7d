"""Decides whether a link points to one of the platform's domains."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher

# Stricter than a URL parser on purpose: browsers disagree about `@` and `\` before the path.
_WEB_LINK = re.compile(r"(?:https?://)?([a-z0-9.-]+)(?::\d+)?(?:[/?#]\S*)?")
_MIN_FUZZY_LENGTH = 5
_MIN_SIMILARITY = 0.66


def is_platform_link(link: str, domains: Sequence[str], *, allow_ocr_errors: bool) -> bool:
    """With `allow_ocr_errors`, shop1taobao.com and a.tadbao.com count as taobao.com."""
    if not (match := _WEB_LINK.fullmatch(link.strip().lower())):
        return False
    host = f".{match[1]}"
    if host.endswith(tuple(f".{domain}" for domain in domains)):
        return True
    if not allow_ocr_errors:
        return False
    host_name = host.rpartition(".")[0].rpartition(".")[2]
    names = (domain.partition(".")[0] for domain in domains)
    return any(
        SequenceMatcher(None, name, host_name[-length:]).ratio() >= _MIN_SIMILARITY
        for name in names
        if len(name) >= _MIN_FUZZY_LENGTH
        for length in (len(name), len(name) + 1)
    )
