"""Compare CUDA's text with the CPU's, then measure images a second for workers that share one GPU.

    .venv/bin/python benchmarks/gpu.py IMAGE_DIR [--workers 1 8 16] [--seconds 10]

Each worker is a process with one thread and its own engine, as in `extract`. It reads the files
from memory in a loop, so the rate includes decoding and excludes storage. The exit status is 1 if
the texts agree on less than 97% of their terms.
"""

import argparse
import json
import multiprocessing
import os
import sys
import time
from collections import Counter
from itertools import cycle, islice, pairwise
from pathlib import Path

from mser_ocr import Engine
from mser_ocr.models.device import keep_freed_memory, use_threads
from mser_ocr.settings import OcrSettings
from mser_ocr.text import is_han

MIN_AGREEMENT = 0.97
BATCH_SIZE = 16


def serve_requests(pipe, images, device):
    use_threads(1)
    keep_freed_memory()
    engine = Engine(OcrSettings(device=device))
    # The first pass also builds the plans for each input shape.
    pipe.send((str(engine.device), [page.text for page in engine.read_many(images)]))
    sources = cycle(images)
    while seconds := pipe.recv():
        engine.stopwatch.pop_seconds()
        start, image_count = time.perf_counter(), 0
        while (elapsed := time.perf_counter() - start) < seconds:
            image_count += len(list(engine.read_many(islice(sources, BATCH_SIZE))))
        pipe.send((image_count, elapsed, engine.stopwatch.pop_seconds()))


def start_worker(images, device):
    # This process never initialises CUDA or runs a network, so forking it is safe.
    context = multiprocessing.get_context("fork")
    pipe, worker_pipe = context.Pipe()
    context.Process(target=serve_requests, args=(worker_pipe, images, device), daemon=True).start()
    worker_pipe.close()
    return pipe


def collect_terms(texts):
    """Return each pair of adjacent Chinese characters with the index of its image."""
    return {
        (index, pair)
        for index, text in enumerate(texts)
        for pair in pairwise(text.replace(" ", ""))
        if all(map(is_han, pair))
    }


def compare_texts(expected, actual):
    expected_terms, actual_terms = collect_terms(expected), collect_terms(actual)
    term_count = len(expected_terms) + len(actual_terms)
    return {
        "images": len(expected),
        "identical_images": sum(a == b for a, b in zip(expected, actual, strict=True)),
        "term_agreement": round(2 * len(expected_terms & actual_terms) / max(1, term_count), 4),
    }


def measure_rate(pipes, seconds):
    for pipe in pipes:
        pipe.send(seconds)
    counts, durations, stages = zip(*(pipe.recv() for pipe in pipes), strict=True)
    totals = sum(map(Counter, stages), Counter())
    return {
        "workers": len(pipes),
        "images_a_second": round(sum(counts) / max(durations), 1),
        "stage_ms": {name: round(1000 * total / sum(counts), 1) for name, total in totals.items()},
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", type=Path)
    parser.add_argument("--workers", type=int, nargs="+", default=[1, 8, 16])
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("--device", default="cuda")
    options = parser.parse_args()
    paths = sorted(path for path in options.images.iterdir() if path.suffix != ".txt")
    images = [path.read_bytes() for path in paths[:200]]
    reference = start_worker(images, "cpu")
    pipes = [start_worker(images, options.device) for _ in range(max(options.workers))]
    cpu_name, expected = reference.recv()
    (device_name, actual), *_ = [pipe.recv() for pipe in pipes]
    comparison = compare_texts(expected, actual)
    header = {"device": device_name, "reference": cpu_name, "cores": len(os.sched_getaffinity(0))}
    print(json.dumps(header | comparison), flush=True)
    runs = [(cpu_name, [reference]), *((device_name, pipes[:count]) for count in options.workers)]
    for name, group in runs:
        print(json.dumps({"device": name} | measure_rate(group, options.seconds)), flush=True)
    sys.exit(comparison["term_agreement"] < MIN_AGREEMENT)


if __name__ == "__main__":
    main()
