"""An OUTPUT directory or prefix: its format version and the names of its files."""

import io
import json
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, Self

from mser_ocr.errors import UserError
from mser_ocr.storage.base import FetchError, FileInfo, Store
from mser_ocr.storage.local import to_path
from mser_ocr.storage.probe import probe_conditional_writes
from mser_ocr.storage.stores import Stores
from mser_ocr.storage.uris import is_local, to_absolute_uri
from mser_ocr.tables.arrow import FORMAT_VERSION

_FORMAT_FILE = "format.json"


def format_part_name(index: int) -> str:
    return f"part-{index:05}.parquet"


def parse_part_index(uri: str) -> int | None:
    match = re.search(r"/part-(\d+)\.parquet$", uri)
    return int(match[1]) if match else None


@dataclass(frozen=True)
class Output:
    root: str
    stores: Stores

    @classmethod
    def open(cls, location: str, stores: Stores | None = None, *, create: bool = False) -> Self:
        output = cls(to_absolute_uri(location), stores or Stores())
        if output._read_format_version() is None:
            if not create:
                raise UserError(f"{output.root} holds no tables; `mser-ocr extract` writes them")
            output.prepare_for_writing()
        return output

    def _read_format_version(self) -> int | None:
        stored = self.read_json(_FORMAT_FILE)
        version = None if stored is None else stored.get("format_version")
        if stored is not None and version not in range(1, FORMAT_VERSION + 1):
            raise UserError(
                f"{self.root} has format {version} and this release reads formats up to "
                f"{FORMAT_VERSION}: upgrade mser-ocr"
            )
        return version

    def prepare_for_writing(self) -> None:
        """Probe the store, then raise the format version so that older releases refuse OUTPUT."""
        if self._read_format_version() != FORMAT_VERSION:
            contents = _encode_json({"format_version": FORMAT_VERSION})
            probe_conditional_writes(self.store, self.root)
            self.store.replace(self.get_uri(_FORMAT_FILE), io.BytesIO(contents))

    @property
    def store(self) -> Store:
        return self.stores.get_store(self.root)

    def get_uri(self, path: str) -> str:
        return f"{self.root}/{path}"

    def get_part_uri(self, table: str, run: int, index: int) -> str:
        return self.get_uri(f"{table}/run={run}/{format_part_name(index)}")

    def list_runs(self, directory: str) -> list[int]:
        names = self.store.list_directories(self.get_uri(directory))
        return sorted(int(name[4:]) for name in names if name[:4] == "run=" and name[4:].isdigit())

    def list_parquet_files(self, directory: str) -> list[FileInfo]:
        files = self.store.walk(self.get_uri(directory))
        return sorted(file for file in files if file.uri.endswith(".parquet"))

    def list_table_files(
        self, table: str, after: int = 0, through: int | None = None
    ) -> list[FileInfo]:
        """The table's existing files from a range of runs. `Inventory` also verifies them."""
        runs = [r for r in self.list_runs(table) if r > after and (through is None or r <= through)]
        with ThreadPoolExecutor(8) as pool:
            by_run = pool.map(self.list_parquet_files, (f"{table}/run={run}" for run in runs))
            return [file for files in by_run for file in files]

    def list_missing_parts(self, table: str, run: int, count: int) -> list[int]:
        """The indexes below `count` of the run's parts that are not published yet."""
        published = {file.uri for file in self.list_parquet_files(f"{table}/run={run}")}
        return [i for i in range(count) if self.get_part_uri(table, run, i) not in published]

    def delete_directory(self, directory: str) -> None:
        for file in list(self.store.walk(self.get_uri(directory))):
            self.store.delete(file.uri)
        if is_local(self.root):
            shutil.rmtree(to_path(self.get_uri(directory)), ignore_errors=True)

    def read_json(self, path: str) -> Any:
        """None if the file does not exist."""
        try:
            return json.loads(self.store.get(self.get_uri(path)).data)
        except FetchError as error:
            if error.code == "not_found":
                return None
            raise

    def create_json(self, path: str, value: Any) -> bool:
        return self.store.create(self.get_uri(path), _encode_json(value))


def _encode_json(value: Any) -> bytes:
    return (json.dumps(value, ensure_ascii=False, indent=1) + "\n").encode()
