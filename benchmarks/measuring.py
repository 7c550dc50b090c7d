"""The time and memory of a `mser-ocr` command, including its JVM and workers."""

import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from threading import Event, Thread
from typing import NamedTuple

import psutil

PROGRAM = Path(sys.executable).with_name("mser-ocr")
HEADER = (
    "| | Wall, s | Processor, s | Peak memory, MB | Driver's Python, MB |\n|---|---|---|---|---|"
)


class Cost(NamedTuple):
    wall: float
    processor: float
    megabytes: int
    driver_megabytes: int

    def format_row(self, name: str) -> str:
        seconds = f"{self.wall:.2f} | {self.processor:.2f}"
        return f"| {name} | {seconds} | {self.megabytes:,} | {self.driver_megabytes:,} |"


def measure_cost(*arguments: object) -> Cost:
    started = time.monotonic()
    job = subprocess.Popen([PROGRAM, *map(str, arguments)], stdout=subprocess.DEVNULL)
    seconds, sizes, driver_sizes, ended = {}, [0], [0], Event()

    # No parent waits for Spark's processes, so getrusage omits them.
    def sample_processes() -> None:
        while not ended.wait(0.5):
            with suppress(psutil.Error):
                root = psutil.Process(job.pid)
                processes = [root, *root.children(recursive=True)]
                seconds.update({p.pid: sum(p.cpu_times()[:2]) for p in processes})
                sizes.append(sum(p.memory_info().rss for p in processes))
                driver_sizes.append(root.memory_info().rss)

    Thread(target=sample_processes, daemon=True).start()
    _, status, usage = os.wait4(job.pid, 0)
    ended.set()
    if status:
        sys.exit(f"mser-ocr {arguments[0]} failed")
    seconds[job.pid] = usage.ru_utime + usage.ru_stime
    peak = max(*sizes, usage.ru_maxrss << 10)
    # Without a JVM, the kernel's exact peak is the driver's.
    driver_peak = max(driver_sizes) if len(seconds) > 1 else usage.ru_maxrss << 10
    return Cost(time.monotonic() - started, sum(seconds.values()), peak >> 20, driver_peak >> 20)
