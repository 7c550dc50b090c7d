"""Answer each line of JSON paths with those images' text and the processor time it took.

The argument is `peer`, `peer in float32`, or our engine's settings as JSON.
"""

import json
import re
import sys
import time
from pathlib import Path


def load_engine(settings):
    from mser_ocr.cli.options import start_engine

    engine = start_engine(None, threads=1, device="cpu", **settings)

    def read_images(paths):
        pages = engine.read_many(paths)
        return [[{"text": line.text, "quad": line.quad} for line in page.lines] for page in pages]

    return read_images, engine.stopwatch.pop_seconds


def get_peak_megabytes():
    # getrusage would count the parent's peak too.
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) // 1024


if __name__ == "__main__":
    if sys.argv[1].startswith("peer"):
        read_images, pop_stage_seconds = (
            __import__("peer_reader").load_peer("float32" in sys.argv[1]),
            dict,
        )
    else:
        read_images, pop_stage_seconds = load_engine(json.loads(sys.argv[1]))
    for request in sys.stdin:
        started, started_wall = time.process_time(), time.perf_counter()
        pages = read_images(json.loads(request))
        seconds, wall = time.process_time() - started, time.perf_counter() - started_wall
        reply = {
            "pages": pages,
            "seconds": seconds,
            "stages": {
                name: elapsed * seconds / wall for name, elapsed in pop_stage_seconds().items()
            },
            "peak_mb": get_peak_megabytes(),
        }
        print(json.dumps(reply), flush=True)
