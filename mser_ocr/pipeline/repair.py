"""The repairs that every job's tables share. Each yields a line for each thing that it does."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from mser_ocr.tables.arrow import to_parquet
from mser_ocr.tables.inventory import MissingFilesError
from mser_ocr.tables.output import Output
from mser_ocr.tables.schemas import SCHEMAS
from mser_ocr.tables.sources import Compaction, Compactions


def find_missing_files(list_files: Callable[[], object]) -> Sequence[str]:
    try:
        list_files()
    except MissingFilesError as error:
        return error.uris
    return ()


def replace_with_empty_files(output: Output, table: str, uris: Sequence[str]) -> Iterator[str]:
    """The last resort: the views work again, without the rows of these files."""
    for uri in uris:
        output.store.create(uri, to_parquet(SCHEMAS[table].empty_table()))
        yield f"The rows of {uri} are lost. It is now empty."


def repair_compactions(output: Output, compactions: Compactions) -> Iterator[str]:
    """Withdraw each damaged compaction, unless the files that it was made from are gone too."""
    for run in output.list_runs(compactions.directory):
        compaction = compactions.find_latest(output, run)
        if compaction is None or compaction.run != run:
            continue
        missing = {
            table: find_missing_files(partial(compaction.list_files, output, table))
            for table in compactions.queries
        }
        if any(missing.values()) and _has_intact_sources(output, compactions, compaction):
            output.store.delete(output.get_uri(compactions.get_marker_path(run)))
            output.delete_directory(compaction.directory)
            yield f"Deleted the damaged compaction {compaction.directory}. No rows are lost."
            continue
        for table, uris in missing.items():
            yield from replace_with_empty_files(output, table, uris)


def _has_intact_sources(output: Output, compactions: Compactions, compaction: Compaction) -> bool:
    previous = compactions.find_latest(output, compaction.run - 1)
    sources = compactions.list_files(output, previous, compaction.run).values()
    return not any(find_missing_files(source) for source in sources if callable(source))
