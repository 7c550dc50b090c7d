"""The Jinja environment of pages, notices and reports. It escapes every value."""

import posixpath
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from mser_ocr.review.translations import Translations

STATIC_DIRECTORY = Path(__file__).with_name("static")


_environment = Environment(
    # Self-contained files include the page's style sheets.
    loader=FileSystemLoader([Path(__file__).with_name("templates"), STATIC_DIRECTORY]),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_environment.filters |= {"grouped": "{:,}".format, "file_name": posixpath.basename}


def render_template(name: str, labels: Translations, **values: Any) -> str:
    return _environment.get_template(f"{name}.html").render(values, labels=labels)
