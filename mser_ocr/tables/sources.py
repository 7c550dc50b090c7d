"""The files behind the views: the latest compaction, and the runs after it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial

from mser_ocr.storage.base import FileInfo
from mser_ocr.tables.inventory import Inventory, PartRanges, list_verified_files, record_parts
from mser_ocr.tables.output import Output, parse_part_index

# By table: its files, or a function that lists them when a query needs the table.
type Files = dict[str, list[FileInfo] | Callable[[], list[FileInfo]]]
# Only rows written after a table's oldest files can supersede others. With these two subsets,
# selecting the latest rows costs time in proportion to the changes, not to the table.
OLDEST, LATER = "oldest_", "later_"


@dataclass(frozen=True)
class Compaction:
    run: int
    directory: str
    # None in format 1.
    parts: PartRanges | None = None

    def list_files(self, output: Output, table: str) -> list[FileInfo]:
        directory = f"{self.directory}/{table}"
        if self.parts is not None:
            return list_verified_files(output, directory, self.parts.get(table, ()))
        # Format 1 numbered the parts consecutively and wrote at least one for each of its tables.
        indexes = [parse_part_index(file.uri) or 0 for file in output.list_parquet_files(directory)]
        count = max(indexes, default=0 if table in _FORMAT_1_TABLES else -1) + 1
        return list_verified_files(output, directory, [(0, count)])


_FORMAT_1_TABLES = ("images", "listings", "matches", "hit_states", "evidence")


@dataclass(frozen=True)
class Compactions:
    """One job's compactions: their directory, and the query for each table's retained rows."""

    directory: str
    queries: dict[str, str]

    def get_marker_path(self, run: int) -> str:
        return f"{self.directory}/run={run}/published.json"

    def publish_marker(self, output: Output, run: int, directory: str) -> Compaction:
        """Commit `directory`/TABLE/part-N.parquet. Another driver's compaction may come first."""
        parts = record_parts(output, {table: f"{directory}/{table}" for table in self.queries})
        output.create_json(self.get_marker_path(run), {"folder": directory, "parts": parts})
        published = self.find_latest(output, run)
        assert published is not None
        return published

    def find_latest(self, output: Output, through: int | None = None) -> Compaction | None:
        for run in reversed(output.list_runs(self.directory)):
            if (through is None or run <= through) and (
                marker := output.read_json(self.get_marker_path(run))
            ):
                return Compaction(run, marker["folder"], marker.get("parts"))
        return None

    def list_files(self, output: Output, base: Compaction | None, through: int | None) -> Files:
        """Each table's files and their OLDEST and LATER subsets, listed and verified on demand."""
        inventory = Inventory(output)

        @cache
        def split_files(table: str) -> dict[str, list[FileInfo]]:
            later = inventory.list_files(table, base.run if base else 0, through)
            if base:
                oldest = base.list_files(output, table)
                if table == "listings":
                    oldest += base.list_files(output, "listing_markers")
            else:
                first_run = later[0].uri.rpartition("/")[0] + "/" if later else ""
                oldest = [file for file in later if file.uri.startswith(first_run)]
                later = later[len(oldest) :]
            return {"": oldest + later, OLDEST: oldest, LATER: later}

        return {
            subset + table: partial(lambda t, s: split_files(t)[s], table, subset)
            for table in self.queries
            for subset in ("", OLDEST, LATER)
        }


EXTRACT_COMPACTIONS = Compactions(
    "present",
    {
        "images": "SELECT * FROM images",
        "listings": "SELECT *, false AS is_ended FROM listings",
        "listing_markers": "SELECT * FROM listing_markers",
        "memberships": "SELECT * FROM memberships",
        "validators": "SELECT * FROM validators v SEMI JOIN images i ON i.uri = v.uri",
        "fetch_urls": "SELECT * FROM fetch_urls f SEMI JOIN images i ON i.uri = f.uri",
    },
)


def list_extract_files(output: Output, through: int | None = None) -> Files:
    """The files that determine the state of each table of `extract` after run `through`."""
    base = EXTRACT_COMPACTIONS.find_latest(output, through)
    list_removals = partial(
        Inventory(output).list_files, "removals", base.run if base else 0, through
    )
    return EXTRACT_COMPACTIONS.list_files(output, base, through) | {"removals": list_removals}


def count_table_bytes(output: Output, table: str) -> int:
    """The size of the files behind the current rows of one of `extract`'s tables."""
    base = EXTRACT_COMPACTIONS.find_latest(output)
    files = output.list_table_files(table, base.run if base else 0)
    files += output.list_parquet_files(f"{base.directory}/{table}") if base else []
    return sum(file.size or 0 for file in files)
