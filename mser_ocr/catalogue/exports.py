"""Selects the manifests to read from a directory that may hold several exports."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple
from urllib.parse import unquote

from mser_ocr.catalogue.file_names import is_part_file
from mser_ocr.errors import InputError
from mser_ocr.storage.base import FileInfo

log = logging.getLogger(__name__)
SUCCESS_MARKER = "_SUCCESS"
_DATE = re.compile(
    r"(?<!\d)(?:(20\d\d)(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])(?:(\d\d)(\d\d)?(\d\d)?)?"
    r"|(20\d\d)(?:[-_./年]|/[a-z]+=)(0?[1-9]|1[0-2])(?:[-_./月]|/[a-z]+=)(0?[1-9]|[12]\d|3[01]))"
    # In `20260101_01.csv` the last number may be a part, so it is not read as an hour.
    r"(?:(?:[T ]|/(?:hour|hr|hh?)=)(\d\d?)(?:[-:]?(\d\d))?(?:[-:]?(\d\d))?)?(?!\d)"
)
_SEQUENCE_NUMBER = re.compile(
    r"(?i)(?<![a-z])(?:(?:dt|ds|pt|day|night|week|month|version)[=_-]?|v)(\d+)(?=[./]|$|_[a-z])"
)
_TIME_PARTITION = re.compile(r"(?:^|/)(?:dt|ds|pt|date|day)=")
# Partitions by a listing's own date are together one export.
_CREATION_PARTITION = re.compile(r"(?i)[^/=]*(?:creat|publish|listed)[^/=]*=[^/]*")
_PARTITION_FILE = re.compile(r"=[^/]*/[^/]*$")
_PART_NUMBER = re.compile(r"(?i)(?<![a-z])(?:part|chunk|shard|split)[._-]?\d+|(?<!\d)00\d+(?=\.)")


class _Version(NamedTuple):
    # The text before the date or number. Only versions with the same prefix are comparable.
    prefix: str
    numbers: tuple[int, ...]


def select_exports(
    root: str, manifests: Sequence[FileInfo], marked_directories: Iterable[str]
) -> dict[str, list[FileInfo]]:
    """Return the latest files by export name. `marked_directories` have a success marker."""
    marked = {_get_relative_path(f"{directory}/", root) for directory in marked_directories}
    # An inventory's prefix also holds the data files of every day.
    inventories = [file for file in manifests if file.uri.endswith("Z/manifest.json")]
    exports: dict[str, list[FileInfo]] = defaultdict(list)
    for file in sorted(inventories or manifests):
        path = _get_relative_path(file.uri, root)
        directory = path[: path.rfind("/") + 1]
        is_table_directory = directory in marked or _PARTITION_FILE.search(file.uri)
        is_part = is_part_file(path) or (
            is_table_directory and not _parse_version(path[len(directory) :])
        )
        exports[directory if is_part else _PART_NUMBER.sub("*", path)].append(file)
    # A dated partition that has only a marker is an empty export, and may be the latest.
    for directory in marked:
        if _parse_version(directory) and not any(name.startswith(directory) for name in exports):
            exports[directory] = []
    names = _select_latest(root, list(exports))
    if len(names) < len(exports):
        older_names = exports.keys() - names
        # Only the previous export counts: the table may now have a writer with no marker.
        previous_name = max(older_names, key=lambda name: _parse_version(name) or ())
        if _is_marked([previous_name], marked) and not _is_marked(names, marked):
            raise InputError(
                f"{root}/{names[0]} has no {SUCCESS_MARKER}, unlike the export before, so may be "
                "incomplete. Run again when it is finished, or give it as INPUT"
            )
        log.info("Reading the latest export, %s; ignoring %d older", names[0], len(older_names))
    return {f"{root}/{name}".rstrip("/"): exports[name] for name in names}


def _select_latest(root: str, names: list[str]) -> list[str]:
    versions = {name: _parse_version(name) for name in names}
    latest_by_prefix: dict[str | None, tuple[int, ...]] = {}
    for name, version in versions.items():
        # An export with no version cannot be ordered, such as `dt=latest` or `manual.csv`.
        unordered_key = name if _TIME_PARTITION.search(name) else None
        prefix, numbers = version or (unordered_key, ())
        latest_by_prefix[prefix] = max(numbers, latest_by_prefix.get(prefix, ()))
    latest = set(latest_by_prefix.values())
    unordered_partitions = {
        name.split("/")[0] for name in names if not versions[name] and _TIME_PARTITION.match(name)
    }
    has_older = any(v and v.numbers < latest_by_prefix[v.prefix] for v in versions.values())
    is_mixed = len({len(version.numbers) for version in versions.values() if version}) > 1
    if (has_older and len(latest) > 1) or is_mixed or len(unordered_partitions) > 1:
        examples = ", ".join(sorted(names)[:3] + sorted(names)[3:][-3:])
        raise InputError(
            f"{root} holds several exports, and their names do not show which is the latest "
            f"({examples}). Which one is meant? Give it as INPUT"
        )
    return [
        name
        for name, version in versions.items()
        if not version or version.numbers == latest_by_prefix[version.prefix]
    ]


def _parse_version(name: str) -> _Version | None:
    name = _CREATION_PARTITION.sub("", unquote(name))
    if match := _DATE.search(name):
        numbers = [int(number) for number in match.groups() if number]
        return _Version(name[: match.start()], (*numbers, 0, 0, 0)[:6])
    if match := _SEQUENCE_NUMBER.search(name):
        return _Version(name[: match.start(1)], (int(match[1]),))
    return None


def _is_marked(names: Iterable[str], marked_directories: set[str]) -> bool:
    return any(
        name[: match.end()] in marked_directories
        for name in names
        for match in re.finditer("/", name)
    )


def _get_relative_path(uri: str, root: str) -> str:
    return uri.removeprefix(f"{root}/")
