"""Word classes, such as diseases and cure verbs: lists for every rule file and the claim model."""

import tomllib
from importlib.resources import files

from mser_ocr.compliance.expressions import expand_template

_SOURCE = files(__package__).joinpath("word_classes.toml").read_text("utf-8")

WORD_CLASSES: dict[str, list[str]] = {
    name: [word for template in templates.split() for word in expand_template(template, {})]
    for name, templates in tomllib.loads(_SOURCE).items()
}
