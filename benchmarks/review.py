"""Times the review page over HTTP, on a copy of the tables of made_tables.py.

python benchmarks/review.py DIRECTORY
"""

import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import httpx
import psutil
from made_tables import create_scratch_copy
from measuring import PROGRAM

SCRIPT_HEADERS = {"X-Requested-With": "mser-ocr"}


def measure_actions(client: httpx.Client, server: psutil.Process) -> None:
    def measure_action(name: str, action: Callable[[], object], repeat_count: int = 7) -> None:
        wall_seconds, processor_start = [], sum(server.cpu_times()[:2])
        for _ in range(repeat_count):
            start = time.perf_counter()
            action()
            wall_seconds.append(time.perf_counter() - start)
        processor = (sum(server.cpu_times()[:2]) - processor_start) / repeat_count
        print(f"| {name} | {statistics.median(wall_seconds) * 1e3:,.0f} | {processor * 1e3:,.0f} |")

    def get_page(path: str, headers: dict[str, str] | None = None) -> str:
        return client.get(path, headers=headers).raise_for_status().text

    def store_verdict() -> str:
        hit_id = undecided.pop()
        body = {"hits": [hit_id], "verdict": "dismissed", "reviewer": "benchmark", "seen": seen}
        client.post("/verdicts", json=body, headers=SCRIPT_HEADERS).raise_for_status()
        return hit_id

    first_page = get_page("/?verdict=any")
    print("Hits:", *re.findall(r'id="hit-count">([\d,]+)', first_page))
    [seen] = re.findall(r'data-seen="(\d+)"', first_page)
    undecided = re.findall(r'data-hit="(\d+)"', get_page("/?page=1000"))

    print("| Action | Wall, median ms | Processor, mean ms |\n|---|---|---|")
    measure_action("Open the queue and its first hit", lambda: get_page("/"))
    measure_action("Filter by category", lambda: get_page("/?category=medical_claim"))
    measure_action("Search the text", lambda: get_page("/?search=顶级"))
    measure_action("Open Sellers", lambda: get_page("/sellers"))
    measure_action("Open Report", lambda: get_page("/report"))
    measure_action("Move to another hit", lambda: get_page(f"/?hit={undecided[0]}", SCRIPT_HEADERS))
    measure_action("Store a verdict", store_verdict, 20)
    measure_action(
        "Store a verdict and show the next hit",
        lambda: get_page(f"/?hit={store_verdict()}&advance=true", SCRIPT_HEADERS),
    )


def main() -> None:
    with create_scratch_copy(sys.argv[1]) as output:
        command, start = [PROGRAM, "review", output.root, "--port", "0"], time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                assert server.stdout
                url, process = server.stdout.readline().split()[-1], psutil.Process(server.pid)
                wall, processor = time.perf_counter() - start, sum(process.cpu_times()[:2])
                print(f"Started in {wall:.1f} s, {processor:.1f} s of processor time")
                measure_actions(httpx.Client(base_url=url, timeout=60, trust_env=False), process)
                status = Path(f"/proc/{server.pid}/status").read_text()
                print(*re.findall(r"Vm(?:HWM|RSS).*", status))
            finally:
                server.terminate()


if __name__ == "__main__":
    main()
