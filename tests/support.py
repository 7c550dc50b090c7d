"""Running the product as its users do."""

import os
import subprocess
import sys
from pathlib import Path

from mser_ocr.storage.stores import Stores
from mser_ocr.tables.audit_catalog import build_query_catalog
from mser_ocr.tables.duckdb_views import connect_duckdb
from mser_ocr.tables.output import Output

REPOSITORY = Path(__file__).parent.parent
BIN = Path(sys.executable).parent
NEEDS_MINIO = "needs MinIO (set MINIO to its path): moto's conditional writes are not atomic"


def run_cli(*arguments, status=0, env=None):
    command = [BIN / "mser-ocr", *map(str, arguments)]
    process = subprocess.run(command, capture_output=True, text=True, env=os.environ | (env or {}))
    assert process.returncode == status, process.stderr
    return process


def query_rows(output, sql):
    output = Output.open(str(output))
    with connect_duckdb(output, build_query_catalog(output, sql)) as connection:
        return connection.sql(sql).fetchall()


def write_file(uri, data):
    """Write or replace a file in either store."""
    store = Stores().get_store(str(uri))
    store.delete(str(uri))
    store.create(str(uri), data.encode() if isinstance(data, str) else data)


def remove_file(uri):
    Stores().get_store(str(uri)).delete(str(uri))


def get_image_texts(output):
    """The current text of each image, by file name. Fails if an image has two rows."""
    rows = query_rows(output, "SELECT uri, text FROM images")
    assert len(rows) == len(dict(rows))
    return {uri.rpartition("/")[2]: text for uri, text in rows}
