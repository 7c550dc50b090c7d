"""Times `hits` with 2,000 scoped rules and 15,000 product categories.

    python benchmarks/scoped_rules.py

Each of 15,000 listings has its own category and one image, which two of the rules match.
"""

import tempfile
from pathlib import Path

from made_tables import add_night
from measuring import HEADER, measure_cost

from mser_ocr.tables.output import Output

RULE_COUNT, CATEGORY_COUNT = 2000, 15_000

with tempfile.TemporaryDirectory() as directory:
    output, rules = Output.open(f"{directory}/out", create=True), Path(directory, "rules.toml")
    add_night(output, 0, CATEGORY_COUNT, listing_size=1, category_count=CATEGORY_COUNT)
    scopes = ("product_categories", "except_product_categories")
    rules.write_text(
        "".join(
            f'[[rule]]\nid = "r{index}"\nterms = "满{index // 2}元"\n'
            f'{scopes[index % 2]} = "类目{index % 9 + 1} 类目1{index % 97}"\n'
            for index in range(RULE_COUNT)
        ),
        "utf-8",
    )
    print(HEADER)
    print(
        measure_cost("audit", output.root, "--rules", rules, "--no-default-rules").format_row(
            "Audit"
        )
    )
    query = "SELECT seller_id, count(*) FROM hits GROUP BY 1"
    print(measure_cost("sql", output.root, query).format_row("Count hits by seller"))
