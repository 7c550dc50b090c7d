"""Times a night's audit and publication, and queries, on a copy of the tables of made_tables.py.

    python benchmarks/large_table.py DIRECTORY [--full-scan] [--duckdb]

The jobs run on Spark SQL, or DuckDB. The night reads 1% as many images as the table holds; half are
new and half have changed. The images do not exist, so no time goes into crops.
"""

import sys
from pathlib import Path

from made_tables import SHARD_SIZE, add_night, create_scratch_copy
from measuring import HEADER, measure_cost

QUERIES = {
    "Search all text": "SELECT uri FROM images WHERE text_norm LIKE '%顶级%' ORDER BY uri",
    "Count hits by seller": "SELECT seller_id, count(*) FROM hits GROUP BY 1 ORDER BY 2 DESC",
    "Search history": "SELECT listing_id, shown_from FROM history WHERE text_norm LIKE '%顶级%'",
}


def measure_command(name: str, command: str, *arguments: object) -> None:
    print(
        measure_cost(command, output.root, *arguments, "--config", config).format_row(name),
        flush=True,
    )


with create_scratch_copy(sys.argv[1]) as output:
    config, rules = Path(output.root).with_name("spark.toml"), Path(output.root).with_name("a.txt")
    engine = "duckdb" if "--duckdb" in sys.argv else "spark"
    config.write_text(f'[spark]\nsql_engine = "{engine}"\n')
    image_count = len(output.list_table_files("images")) * SHARD_SIZE
    print(f"{image_count:,} images\n{HEADER}")
    measure_command("Compact", "compact")
    add_night(output, image_count - image_count // 200, image_count + image_count // 200)
    measure_command("Audit the night", "audit")
    measure_command("Publish", "publish")
    for title, query in QUERIES.items():
        measure_command(title, "sql", query)
    if "--full-scan" in sys.argv:
        rules.write_text("清仓", "utf-8")
        measure_command("Audit all text, with a new rule", "audit", "--rules", rules)
