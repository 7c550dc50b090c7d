"""Finds the images of a detail page."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from html import unescape

from selectolax.lexbor import LexborHTMLParser

HTML_TAG = re.compile(r"(?i)<(?:!--|/?[a-z][a-z0-9]*[\s/>])|&lt;[a-z]+(?:\s|&gt;)")
_LAZY_ATTRIBUTE = re.compile(
    r"(?:data-)?(?:ks-|lazy-?|original-?|actual|real-?|img-?|_)?"
    r"(?:src|lazy|lazyload|lazy-?img|lazyload-src|original|echo|url)2?"
)
_PLACEHOLDER = re.compile(
    r"(?i)^data:|\.(?:gif|svg)(?:\?|$)"
    r"|(?:blank|loading|placeholder|spacer|pixel|lazy|gr[ae]y|transparent|default|1x1)[^/]*$"
)
# JD's detail pages show their images as CSS backgrounds.
_CSS_BACKGROUND = re.compile(r"(?i)background(?:-image)?\s*:[^;{}(]{0,200}url\(([^)]{1,4096})\)")
_SRCSET_URL = re.compile(r"(?:^|,\s+|(?<=\d[wx]),)\s*(\S*[^\s,])")


def find_html_images(html: str) -> Iterator[str]:
    """Yield each image's reference as written. It may be anything, such as a local path."""
    if "<" not in html:
        html = unescape(html)
    html = html.replace('\\"', '"').replace("\\/", "/")  # as escaped by database dumps
    document = LexborHTMLParser(html)
    for element in document.css("img, picture > source, video[poster]"):
        yield from _select_sources(element.tag, element.attributes)
    if "url(" in html or "URL(" in html:
        styles = [element.attributes["style"] or "" for element in document.css("[style]")]
        for style in styles + [element.text() for element in document.css("style")]:
            yield from (url.strip("\"' ") for url in _CSS_BACKGROUND.findall(style))


@lru_cache(maxsize=1024)
def _is_lazy_attribute(name: str) -> bool:
    return bool(_LAZY_ATTRIBUTE.fullmatch(name))


def _select_sources(tag: str | None, attributes: Mapping[str, str | None]) -> list[str]:
    if tag == "video":
        return [attributes["poster"] or ""]
    sources = [
        value
        for name, value in attributes.items()
        if name != "src" and value and "/" in value and _is_lazy_attribute(name)
    ]
    source = attributes.get("src") or ""
    is_placeholder = not source or _PLACEHOLDER.search(source)
    if not sources and is_placeholder:
        candidates = attributes.get("data-srcset") or attributes.get("srcset") or ""
        sources = _SRCSET_URL.findall(candidates)[-1:]
    # Buyers see `src` if the page ignores the lazy attribute, so only a placeholder is dropped.
    return sources if sources and is_placeholder else [source, *sources]
