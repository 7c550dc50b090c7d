"""Resolves an image's reference, as written in a cell, to its URI."""

import re
from urllib.parse import quote

import pyarrow as pa
import pyarrow.compute as pc

from mser_ocr.storage.uris import get_scheme, to_absolute_uri
from mser_ocr.storage.urls import (
    RELATIVE_SCHEME,
    SIGNATURE_PARAMETER_PATTERN,
    SIGNATURE_QUERY_PATTERN,
    remove_signature,
)

# Arrow resolves references of these forms. Any other is resolved in Python.
_URL = r"https?://[^/\s?#@]+/[^\s?#]*"
_PATH = r"(?:[^/.:][^/:]*/)*[^/.:][^/:]*"
_COMPLETE_URI = rf"^(?:{_URL}|(?:s3://[^/]+|oss://[^/.@]+)/.*[^/]|/{_PATH})$"
_URL_WITHOUT_SCHEME = r"^//[^/\s?#@:]+/[^\s?#]*$"
_URL_WITH_QUERY = rf"^{_URL}\?[^\s#]+$"
_URL_WITH_SIGNATURE = rf"^{_URL}\?{SIGNATURE_QUERY_PATTERN}$"

_EXPLICIT_PORT = re.compile(r"//[^/?#]*:(?!443\b)\d+(?:[/?#]|$)")
_WHITESPACE = re.compile(r"\s")


def resolve_references(references: pa.Array, directory: str) -> tuple[pa.Array, pa.Array]:
    """Return the `uri` and `fetch_url` columns. A relative path starts from `directory`."""
    uris, fetch_urls = references, pa.nulls(len(references), pa.string())
    is_unresolved = pc.invert(pc.match_substring_regex(references, _COMPLETE_URI))

    def match_unresolved(pattern: str) -> pa.Array:
        is_match = pc.match_substring_regex(references.filter(is_unresolved), pattern)
        return pc.replace_with_mask(is_unresolved, is_unresolved, is_match)

    for pattern, prefix in ((_URL_WITHOUT_SCHEME, "https:"), (f"^{_PATH}$", f"{directory}/")):
        if (is_match := match_unresolved(pattern)).true_count:
            uris = pc.if_else(is_match, pc.binary_join_element_wise(prefix, references, ""), uris)
            is_unresolved = pc.and_not(is_unresolved, is_match)
    if (is_match := match_unresolved(_URL_WITH_SIGNATURE)).true_count:
        unsigned = pc.list_element(pc.split_pattern(references, "?", max_splits=1), 0)
        uris = pc.if_else(is_match, unsigned, uris)
        fetch_urls = pc.if_else(is_match, references, fetch_urls)
        is_unresolved = pc.and_not(is_unresolved, is_match)
    has_unsigned_query = pc.and_not(
        match_unresolved(_URL_WITH_QUERY), match_unresolved(SIGNATURE_PARAMETER_PATTERN)
    )
    is_unresolved = pc.and_not(is_unresolved, has_unsigned_query)
    if is_unresolved.true_count:
        remaining = references.filter(is_unresolved).to_pylist()
        resolved = zip(*(resolve_reference(text, directory) for text in remaining), strict=True)
        uris, fetch_urls = (
            pc.replace_with_mask(column, is_unresolved, pa.array(values, pa.string()))
            for column, values in zip((uris, fetch_urls), resolved, strict=True)
        )
    return uris, fetch_urls


def resolve_reference(reference: str, directory: str) -> tuple[str, str | None]:
    scheme = get_scheme(reference)
    if scheme in ("file", "s3", "s3a", "oss"):
        return to_absolute_uri(reference), None
    if not scheme and not reference.startswith("//"):
        prefix = "" if reference.startswith("/") else f"{directory}/"
        return to_absolute_uri(prefix + reference.removeprefix("./")), None
    # The HTTP store also takes an unsupported scheme, and fails that image alone.
    address = reference.partition("//")[2].partition("#")[0]
    address = _WHITESPACE.sub(lambda match: quote(match[0]), address)
    url = f"{scheme or 'https'}://{address}"
    uri = remove_signature(url)
    if not scheme and _EXPLICIT_PORT.match(reference):
        return uri, RELATIVE_SCHEME + address
    return uri, None if uri == url else url
