"""Which Parquet files each run committed, so that a missing file is an error."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import chain, groupby
from typing import Any

from mser_ocr.errors import UserError
from mser_ocr.storage.base import FileInfo
from mser_ocr.tables.audit_schemas import AUDIT_SCHEMAS
from mser_ocr.tables.extract_schemas import EXTRACT_SCHEMAS
from mser_ocr.tables.output import Output, format_part_name, parse_part_index

JOB_TABLES = {"extract": EXTRACT_SCHEMAS.keys(), "audit": AUDIT_SCHEMAS.keys()}
# By table, the [start, end) ranges of its part indexes.
type PartRanges = dict[str, list[list[int]]]


class MissingFilesError(UserError):
    def __init__(self, root: str, uris: Sequence[str]) -> None:
        super().__init__(root, uris)
        self.root, self.uris = root, uris

    def __str__(self) -> str:
        others = f" and {len(self.uris) - 1:,} more files are" if self.uris[1:] else " is"
        return (
            f"{self.uris[0]}{others} missing. Restore from a backup, "
            f"or run `mser-ocr repair {self.root}`."
        )


def record_parts(output: Output, directories: dict[str, str]) -> PartRanges:
    """The parts that exist now, given each table's directory."""
    ranges: PartRanges = {}
    for table, directory in directories.items():
        files = output.list_parquet_files(directory)
        indexes = sorted(i for file in files if (i := parse_part_index(file.uri)) is not None)
        for _, group in groupby(enumerate(indexes), lambda pair: pair[1] - pair[0]):
            consecutive = [index for _, index in group]
            ranges.setdefault(table, []).append([consecutive[0], consecutive[-1] + 1])
    return ranges


def list_verified_files(
    output: Output, directory: str, ranges: Iterable[Sequence[int]]
) -> list[FileInfo]:
    """The directory's Parquet files. Raises MissingFilesError if a part in `ranges` is absent."""
    files = output.list_parquet_files(directory)
    indexes = chain.from_iterable(range(*bounds) for bounds in ranges)
    expected = {output.get_uri(f"{directory}/{format_part_name(index)}") for index in indexes}
    if missing := expected.difference(file.uri for file in files):
        raise MissingFilesError(output.root, sorted(missing))
    return files


@dataclass
class Inventory:
    """Lists the files of runs and verifies them against the runs' summaries."""

    output: Output
    _parts: dict[tuple[str, int], PartRanges | None] = field(default_factory=dict)

    def list_files(self, table: str, after: int = 0, through: int | None = None) -> list[FileInfo]:
        """The table's files from runs `after` + 1 to `through`, in run order."""
        with ThreadPoolExecutor(8) as pool:
            runs = self.list_runs(table, after, through)
            return list(
                chain.from_iterable(pool.map(self.list_run_files, [table] * len(runs), runs))
            )

    def list_runs(self, table: str, after: int = 0, through: int | None = None) -> list[int]:
        runs = sorted(
            {*self.output.list_runs(f"runs/{_get_job(table)}"), *self.output.list_runs(table)}
        )
        return [run for run in runs if run > after and (through is None or run <= through)]

    def list_run_files(self, table: str, run: int) -> list[FileInfo]:
        key = (_get_job(table), run)
        if key not in self._parts:
            self._parts[key] = self._read_parts(*key)
        parts = self._parts[key]
        if parts is not None and table not in parts:
            return []
        return list_verified_files(self.output, f"{table}/run={run}", parts[table] if parts else ())

    def _read_parts(self, job: str, run: int) -> PartRanges | None:
        """None for an unfinished run."""
        summary = self.output.read_json(f"runs/{job}/run={run}/summary.json")
        if summary is None or "parts" in summary:
            return summary and summary["parts"]
        plan = self.output.read_json(f"runs/{job}/run={run}/plan.json") or {}
        counts = dict(_count_format_1_parts(job, plan, summary))
        return {table: [[0, counts.get(table, 0)]] for table in JOB_TABLES[job]}


def _get_job(table: str) -> str:
    return next(job for job, tables in JOB_TABLES.items() if table in tables)


def _count_format_1_parts(job: str, plan: Any, summary: Any) -> Iterator[tuple[str, int]]:
    """Format 1 recorded no parts, but its plans determine most of them."""
    if job == "extract":
        yield from plan.get("staged", {}).items()
    if summary.get("abandoned"):
        return
    if job == "extract":
        yield "images", plan.get("shards", 0)
    else:
        yield from (("matches", len(plan.get("shards", ()))), ("hit_states", 1), ("rules", 1))
