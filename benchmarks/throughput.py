"""`extract` from MinIO beside the bare engine, and the workers' memory while it runs.

    python benchmarks/throughput.py MINIO_PROGRAM IMAGE_DIR... --images 10000

The images are repeated up to the count, each copy with other bytes so that all are read.
Start-up is the time of a run that gives each core one file that is no image.
"""

import argparse
import json
import os
import random
import socket
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import boto3
import psutil

from mser_ocr.storage.images import is_skipped


@contextmanager
def start_minio(program):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = f"127.0.0.1:{listener.getsockname()[1]}"
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        del os.environ[name]
    os.environ.update(
        dict.fromkeys(["MINIO_ROOT_USER", "AWS_ACCESS_KEY_ID"], "benchmark"),
        **dict.fromkeys(["MINIO_ROOT_PASSWORD", "AWS_SECRET_ACCESS_KEY"], "benchmark-secret"),
        AWS_ENDPOINT_URL=f"http://{address}",
        AWS_EC2_METADATA_DISABLED="true",
        MINIO_BROWSER="off",
        MINIO_UPDATE="off",
    )
    with tempfile.TemporaryDirectory() as data:
        server = subprocess.Popen([program, "server", "--quiet", "--address", address, data])
        try:
            client = boto3.client("s3")
            time.sleep(3)
            client.create_bucket(Bucket="bench")
            yield client
        finally:
            server.kill()
            server.wait()


def measure_engine_rate(paths):
    command = [sys.executable, Path(__file__).with_name("timed_reader.py"), "{}"]
    requests = [json.dumps([str(path) for path in batch]) for batch in (paths[:8], paths)]
    replies = subprocess.check_output(command, input="\n".join(requests), text=True)
    return len(paths) / json.loads(replies.splitlines()[-1])["seconds"]


def measure_worker_megabytes(job):
    """The largest of the engine processes, each with the Spark worker that owns it."""
    sizes = [0]
    for process in psutil.Process(job.pid).children(recursive=True):
        with suppress(psutil.Error):
            if "spawn_main" in " ".join(process.cmdline()):
                sizes.append(process.memory_info().rss + process.parent().memory_info().rss)
    return max(sizes) >> 20


def run_extract(s3, prefix, *options):
    """The run's summary, and the workers' memory samples."""
    locations = f"s3://bench/{prefix}", f"s3://bench/{prefix}-out"
    command = [Path(sys.executable).with_name("mser-ocr"), "extract", *locations, *options]
    job, memory = subprocess.Popen(command), []
    while job.poll() is None:
        memory.append(measure_worker_megabytes(job))
        time.sleep(2)
    summary = s3.get_object(Bucket="bench", Key=f"{prefix}-out/runs/extract/run=1/summary.json")
    return json.load(summary["Body"]), memory


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("minio")
    parser.add_argument("directories", type=Path, nargs="+")
    parser.add_argument("--images", type=int, default=10_000)
    options = parser.parse_args()
    paths = [
        p
        for f in options.directories
        for p in sorted(f.iterdir())
        if not is_skipped(f"/{p.name}", "")
    ]
    random.Random(0).shuffle(paths)
    cores = len(os.sched_getaffinity(0))
    with start_minio(options.minio) as s3:

        def upload_image(number):
            body = paths[number % len(paths)].read_bytes() + b"%d" % number
            s3.put_object(Bucket="bench", Key=f"in/{number}.jpg", Body=body)

        for core in range(cores):
            s3.put_object(Bucket="bench", Key=f"tiny/{core}.jpg", Body=b"%d" % core)
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(upload_image, range(options.images)))
        engine_rate = measure_engine_rate(paths)
        start_up = run_extract(s3, "tiny", "--shard-size=1")[0]["seconds"]
        summary, memory = run_extract(s3, "in")
    rate = options.images / (summary["seconds"] - start_up)
    memory = [size for size in memory if size]
    fifths = [memory[n * len(memory) // 5 : (n + 1) * len(memory) // 5] for n in range(5)]
    figures = {
        "engine_images_per_second": round(engine_rate, 1),
        "extract_images_per_second": round(rate, 1),
        "start_up_seconds": start_up,
        "share_of_all_cores": round(rate / (cores * engine_rate), 3),
        "peak_worker_mb_by_fifth": [max(fifth, default=0) for fifth in fifths],
        **{name: summary[name] for name in ("engine_reads", "failed", "seconds", "stage_seconds")},
    }
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
