"""Times a query over a year of nightly runs, before and after compaction.

python benchmarks/year.py
"""

import tempfile
from dataclasses import asdict

import pyarrow as pa
from measuring import HEADER, measure_cost

from mser_ocr.page import Char, Line, Page
from mser_ocr.tables.arrow import to_parquet
from mser_ocr.tables.output import Output
from mser_ocr.tables.run_registry import RunRegistry
from mser_ocr.tables.schemas import SCHEMAS

NIGHT_COUNT, SHARD_COUNT, ROW_COUNT = 365, 10, 200
SEARCH = "SELECT count(*) FROM images WHERE text_norm LIKE '%包邮%'"


with tempfile.TemporaryDirectory() as directory:
    output = Output.open(directory, create=True)
    registry = RunRegistry(output, "extract")
    line = Line("全国包邮", 1, [0] * 8, 0, [Char(char, 1, [0] * 4) for char in "全国包邮"])
    template = pa.Table.from_pylist(
        [asdict(Page.from_lines(9, 9, [line] * 3, []))] * ROW_COUNT, SCHEMAS["images"]
    )
    for run in range(1, NIGHT_COUNT + 1):
        registry.create_plan(run, {})
        for shard in range(SHARD_COUNT):
            # Each image is replaced once in the year.
            uris = [f"/images/{run // 2}-{shard}-{row}.jpg" for row in range(ROW_COUNT)]
            rows = template.set_column(0, "uri", [uris]).drop_columns("run_id")
            rows = rows.append_column("run_id", pa.array([run] * ROW_COUNT, pa.int32()))
            output.store.create(output.get_part_uri("images", run, shard), to_parquet(rows))
        registry.finish_run(run, {})
    print(HEADER)
    print(measure_cost("sql", directory, SEARCH).format_row("Search"))
    print(measure_cost("compact", directory).format_row("Compact"))
    print(measure_cost("sql", directory, SEARCH).format_row("Search, compacted"))
