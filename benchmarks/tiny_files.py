"""`extract` on a directory of tiny files, which exposes the job's overhead for each file.

    python benchmarks/tiny_files.py 10000 100000

Four in five are spacers of a pixel, and the rest are thumbnails of 32 pixels. No two have the
same bytes, so the engine reads them all.
"""

import io
import json
import sys
import tempfile
from pathlib import Path

from measuring import HEADER, measure_cost
from PIL import Image

EXAMPLE = Path(__file__).parent.parent / "examples/images/tea.jpg"


def encode_example(size: int, image_format: str) -> bytes:
    file = io.BytesIO()
    Image.open(EXAMPLE).resize((size, size)).save(file, image_format)
    return file.getvalue()


templates = [encode_example(32, "JPEG"), *[encode_example(1, "GIF"), encode_example(1, "PNG")] * 2]
print(HEADER)
for count in map(int, sys.argv[1:]):
    with tempfile.TemporaryDirectory() as directory:
        for number in range(count):
            path = Path(directory, f"in/{number // 1000}/{number}")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(templates[number % len(templates)] + b"%d" % number)
        for night in ("first night", "again, unchanged"):
            cost = measure_cost("extract", f"{directory}/in", f"{directory}/out")
            print(cost.format_row(f"{count:,} files, {night}"), flush=True)
        summary = json.loads(Path(directory, "out/runs/extract/run=1/summary.json").read_text())
        assert summary["engine_reads"] == summary["ok"] + summary["no_text"] == count
        print(summary["seconds"], summary["stage_seconds"], file=sys.stderr)
