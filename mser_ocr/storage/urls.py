"""Keeps credentials out of an image URL's identity, logs and exports."""

import re
from functools import lru_cache
from itertools import compress

from mser_ocr.storage.images import IMAGE_PATH

# Marks a `//host:port/…` URL for the HTTP store: that port speaks either HTTPS or HTTP.
RELATIVE_SCHEME = "https+http://"
_URL_IN_TEXT = re.compile(r"(?i)(https?://|ftps?://)(?:[^/?#\s]*@)?([^?#\s]*)(?:[?#]\S*)?")
_USERINFO = re.compile(r"(?<=://)[^/?#]*@")
# The signing parameters of S3, CloudFront, OSS, COS, OBS, GCS and the CDNs of those vendors.
_VENDOR_NAMES = (
    r"x-(amz|oss|goog|tos)-(algorithm|credential|date|expires|signedheaders|signature"
    r"|signature-version|additional-headers|security-token)|(oss|aws)?accesskeyid|googleaccessid"
    r"|expires|key-pair-id|policy|(x-(cos|obs)-)?security-token|auth_key"
    r"|q-(sign-algorithm|ak|sign-time|key-time|header-list|url-param-list|signature)"
)
# In `/download?token=…` one of these may be all that identifies the file.
_GENERIC_NAMES = "(access_?|auth_?)?token|sig|sign|(x-)?signature"
# These are a signature's validity period and scope only if the URL has a signature.
_SCOPE_NAMES = "e|t|ts|exp|expire|x-expires|timestamp|nonce|s[etpvr]"
# For Arrow's kernels: a URL that may have a signature, and a query that is only a signature.
SIGNATURE_PARAMETER_PATTERN = f"[?&](?i:{_VENDOR_NAMES}|{_GENERIC_NAMES})(?:[=&]|$)"
_VENDOR_PARAMETER = rf"(?i:{_VENDOR_NAMES})=[^&#\s]*"
SIGNATURE_QUERY_PATTERN = rf"{_VENDOR_PARAMETER}(?:&{_VENDOR_PARAMETER}|&Signature=[^&#\s]*)*"


def redact_urls(text: str) -> str:
    """Remove the user information, query and fragment of every URL in `text`."""
    return _URL_IN_TEXT.sub(r"\1\2", text)


def remove_signature(url: str) -> str:
    """Return the part of `url` that identifies the image: a signature changes in every export.

    A parameter that is not known to be part of a signature is kept, because removing it could
    give two images one identity.
    """
    base, _, query = url.partition("?")
    if "@" in base:
        base = _USERINFO.sub("", base, count=1)
    parameters = query.split("&")
    names = tuple(parameter.partition("=")[0] for parameter in parameters)
    mask = _find_identifying_parameters(names, bool(IMAGE_PATH.search(base)))
    query = "&".join(compress(parameters, mask))
    return f"{base}?{query}" if query else base


@lru_cache(maxsize=256)
def _find_identifying_parameters(names: tuple[str, ...], is_image_path: bool) -> list[bool]:
    def match_names(pattern: str) -> list[bool]:
        return [bool(re.fullmatch(pattern, name, re.IGNORECASE)) for name in names]

    pattern = _VENDOR_NAMES
    if is_image_path and any(match_names(_GENERIC_NAMES)):
        pattern += f"|{_GENERIC_NAMES}|{_SCOPE_NAMES}"
    elif any(match_names(_VENDOR_NAMES)):
        pattern += "|signature"
    return [not is_match for is_match in match_names(pattern)]
