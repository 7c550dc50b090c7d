"""The input options that an OUTPUT remembers: image hosts, column mapping and encoding."""

import io
import json
import logging
import re

from pydantic import BaseModel

from mser_ocr.settings import Settings
from mser_ocr.tables.output import Output

log = logging.getLogger(__name__)
_FILE = "input_options.json"


class _InputOptions(BaseModel):
    image_hosts: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()
    encoding: str | None = None


def restore_input_options(
    output: Output, settings: Settings, input_uri: str | None = None
) -> Settings:
    """`settings`, with the remembered value of each input option that it leaves empty.

    A new `input_uri` takes the options of the latest input. Without `input_uri`, only the image
    hosts are restored: those of every input, for fetching any image that is already stored.
    """
    remembered = _read_options(output)
    if input_uri is None:
        hosts = [host for options in remembered.values() for host in options.image_hosts]
        all_hosts = tuple(dict.fromkeys([*settings.http.image_hosts, *hosts]))
        return _update_settings(settings, {"image_hosts": all_hosts})
    latest = next(reversed(remembered.values()), _InputOptions())
    given = _get_options(settings).model_dump(exclude_defaults=True)
    options = remembered.get(_get_series(input_uri), latest).model_dump(exclude_defaults=True)
    restored = {name: value for name, value in options.items() if name not in given}
    if restored:
        log.info("Using remembered input options: %s", json.dumps(restored, ensure_ascii=False))
    return _update_settings(settings, restored)


def save_input_options(output: Output, settings: Settings, input_uri: str) -> None:
    remembered = _read_options(output)
    series, options = _get_series(input_uri), _get_options(settings)
    if list(remembered.items())[-1:] == [(series, options)]:
        return
    remembered.pop(series, None)
    values = {name: entry.model_dump() for name, entry in (remembered | {series: options}).items()}
    text = json.dumps(values, ensure_ascii=False, indent=1) + "\n"
    output.store.replace(output.get_uri(_FILE), io.BytesIO(text.encode()))


def _get_series(input_uri: str) -> str:
    """Inputs that differ only in their digits, as daily exports do, share their options."""
    return re.sub(r"\d+", "#", input_uri)


def _read_options(output: Output) -> dict[str, _InputOptions]:
    """By series, the latest last."""
    stored = output.read_json(_FILE) or {}
    return {series: _InputOptions(**options) for series, options in stored.items()}


def _get_options(settings: Settings) -> _InputOptions:
    return _InputOptions(
        image_hosts=settings.http.image_hosts,
        columns=settings.input.columns,
        encoding=settings.input.encoding,
    )


def _update_settings(settings: Settings, values: dict[str, object]) -> Settings:
    sections = {
        name: section.model_copy(
            update={field: values[field] for field in values.keys() & type(section).model_fields}
        )
        for name, section in (("http", settings.http), ("input", settings.input))
    }
    return settings.model_copy(update=sections)
