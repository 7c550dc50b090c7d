"""The reading rate of `extract` from a loopback host that delays each reply, and from local files.

    python benchmarks/delayed_host.py IMAGE_DIRECTORY --images 200

Both run in one Spark application, after a run that starts the engines. The last row is a second
night against the host, which only revalidates.
"""

import argparse
import time
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread
from urllib.parse import quote

from mser_ocr.pipeline.extract.job import run_extract
from mser_ocr.pipeline.spark import Cluster
from mser_ocr.settings import Settings
from mser_ocr.storage.images import IMAGE_PATH

DELAY_SECONDS = 0.1


class DelayedHandler(SimpleHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        time.sleep(DELAY_SECONDS)
        super().do_GET()

    def log_message(self, *_):
        pass


class DelayedHost(ThreadingHTTPServer):
    request_queue_size = 128


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("image_directory", type=Path)
    parser.add_argument("--images", type=int, default=200)
    parser.add_argument("--repeats", type=int, default=2)
    arguments = parser.parse_args()
    root = arguments.image_directory.absolute()
    paths = sorted(path for path in root.rglob("*") if IMAGE_PATH.search(path.name))
    paths = paths[: arguments.images]
    host = DelayedHost(("127.0.0.1", 0), partial(DelayedHandler, directory=root))
    Thread(target=host.serve_forever, daemon=True).start()
    urls = [f"http://127.0.0.1:{host.server_port}/{quote(str(p.relative_to(root)))}" for p in paths]
    settings = Settings(http={"image_hosts": ["127.0.0.1"]})
    runs = [(name, f"{name}-{n}") for n in range(arguments.repeats) for name in ("local", "http")]
    print("| Source | Images | Read | Images a second | Waiting for downloads, task seconds |")
    print("|---|---|---|---|---|")
    with TemporaryDirectory() as directory, Cluster() as cluster:
        for name, locations in (("warm-up", paths[:32]), ("local", paths), ("http", urls)):
            Path(directory, f"{name}.txt").write_text("".join(f"{x}\n" for x in locations))
        run_extract(f"{directory}/warm-up.txt", f"{directory}/warm-up", settings, cluster)
        for name, output in [*runs, runs[-1]]:
            [summary] = run_extract(
                f"{directory}/{name}.txt", f"{directory}/{output}", settings, cluster
            )
            assert not summary.failed, summary.errors
            print(
                f"| {name} | {len(paths)} | {summary.engine_reads} "
                f"| {len(paths) / summary.seconds:.1f} "
                f"| {summary.stage_seconds['wait_for_download']:.2f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
