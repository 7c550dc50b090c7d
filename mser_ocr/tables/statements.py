"""Runs a user's SQL so that no statement writes inside OUTPUT. COPY can also write to S3."""

import tempfile
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import duckdb
from duckdb import token_type

from mser_ocr.errors import InputError
from mser_ocr.storage.local import to_path
from mser_ocr.storage.uris import to_absolute_uri
from mser_ocr.tables.duckdb_views import Connection, quote_literal
from mser_ocr.tables.output import Output

type Result = duckdb.DuckDBPyRelation | None


class _Token(NamedTuple):
    """`source` includes the white space that follows the token."""

    source: str
    kind: token_type

    @property
    def text(self) -> str:
        return self.source.strip().lower()


def run_statements(connection: Connection, output: Output, script: str) -> Result:
    """Returns the result of the last statement in `script`."""
    result = None
    for statement in connection.extract_statements(script):
        result = _run_statement(connection, output, statement.query)
    return result


def _run_statement(connection: Connection, output: Output, statement: str) -> Result:
    tokens = _split_tokens(statement)
    destinations = {
        index: _parse_destination(connection, tokens[index:])
        for index in _iter_destination_indexes(tokens)
    }
    if not destinations:
        return connection.sql(statement)
    with tempfile.TemporaryDirectory(prefix="mser-ocr-") as staging_root:
        sources = [token.source for token in tokens]
        for index, uri in destinations.items():
            _check_outside_output(output, uri)
            path = to_path(uri)
            if "://" in uri:
                path = Path(staging_root, str(index), path.name)
                path.parent.mkdir()
            sources[index] = quote_literal(str(path))
        result = connection.sql(" ".join(sources))
        for index, uri in destinations.items():
            _upload_directory(output, Path(staging_root, str(index)), uri.rpartition("/")[0])
    return result


def _split_tokens(statement: str) -> list[_Token]:
    """Without comments. DuckDB gives each token's offset in bytes."""
    data = statement.encode()
    offsets = [*duckdb.tokenize(statement), (len(data), token_type.comment)]
    return [
        _Token(data[start:end].decode(), kind)
        for (start, kind), (end, _) in pairwise(offsets)
        if kind != token_type.comment
    ]


def _iter_destination_indexes(tokens: list[_Token]) -> Iterator[int]:
    """The paths of COPY … TO, EXPORT DATABASE and ATTACH. COPY can be nested in a statement."""
    words = [token.text for token in tokens]
    if words[:1] == ["attach"] or words[:2] == ["export", "database"]:
        paths = (i for i, token in enumerate(tokens) if token.kind == token_type.string_const)
        if (index := next(paths, None)) is not None and words[index] not in ("':memory:'", "''"):
            yield index
        return
    depth = 0
    copy_depths: set[int] = set()
    for index, word in enumerate(words):
        depth += (word == "(") - (word == ")")
        if word == "copy":
            copy_depths.add(depth)
        elif word in ("from", "similar"):
            copy_depths.discard(depth)
        elif word == ")":
            copy_depths.discard(depth + 1)
        elif word == "to" and depth in copy_depths:
            copy_depths.remove(depth)
            yield index + 1


def _parse_destination(connection: Connection, tokens: list[_Token]) -> str:
    """The URI that the first of `tokens` names."""
    first, *rest = tokens
    is_continued = rest and (rest[0].text == "." or rest[0].kind == token_type.string_const)
    if first.text == "stdout":
        return "/dev/stdout"
    if is_continued or not (first.kind == token_type.string_const or first.text[0] == '"'):
        raise InputError("write the destination as one quoted string, such as TO 'hits.parquet'")
    if first.text[0] == '"':
        location = first.source.strip()[1:-1].replace('""', '"')
    else:
        [(location,)] = connection.sql(f"SELECT {first.source}").fetchall()
    return to_absolute_uri(location if "://" in location else str(Path(location).expanduser()))


def _check_outside_output(output: Output, uri: str) -> None:
    """A directory above OUTPUT is refused too, because COPY's OVERWRITE option empties it."""
    destination, root = (
        Path(location) if "://" in location else to_path(location).resolve()
        for location in (uri, output.root)
    )
    if destination.is_relative_to(root) or root.is_relative_to(destination):
        raise InputError(
            f"cannot write to {uri}: it is inside OUTPUT ({output.root}) or contains it. "
            "Choose a destination outside OUTPUT."
        )


def _upload_directory(output: Output, directory: Path, prefix: str) -> None:
    for path in filter(Path.is_file, directory.rglob("*")):
        uri = f"{prefix}/{path.relative_to(directory)}"
        with path.open("rb") as file:
            output.stores.get_store(uri).replace(uri, file)
