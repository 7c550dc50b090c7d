"""Loads a generated catalogue of 15 images a listing, as `extract` does before it plans.

python benchmarks/catalogue_loading.py 1000000 --formats csv parquet html
"""

import argparse
import csv
import hashlib
import multiprocessing
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import batched
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import xlsxwriter

from mser_ocr.pipeline.extract.input import open_input
from mser_ocr.pipeline.spark import Cluster
from mser_ocr.pipeline.sql.engines import open_session
from mser_ocr.settings import Settings
from mser_ocr.tables.output import Output

HEADERS = ["商品ID", "店铺ID", "标题", "类目", "主图", "详情图"]
MAIN_IMAGE_COUNT, IMAGE_COUNT = 5, 15
FILE_NAMES = {
    "csv": "items.csv",  # GBK, with URLs separated by ;
    "html": "pages.csv",  # the same, with the detail images as HTML
    "signed": "signed.csv",  # the same as csv, with a signature on every URL
    "parquet": "000000_0",  # arrays of URLs
    "xlsx": "items.xlsx",
}


def make_row(number, file_format):
    digest = hashlib.md5(b"%d" % number).hexdigest()
    query = f"?OSSAccessKeyId=key&Expires=1&Signature={digest}" * (file_format == "signed")
    urls = [f"https://img.example.com/i/{digest}/{i}.jpg{query}" for i in range(IMAGE_COUNT)]
    images = [urls[:MAIN_IMAGE_COUNT], urls[MAIN_IMAGE_COUNT:]]
    if file_format == "html":
        tags = (f'<p><img align="absmiddle" data-src="{url[6:]}"></p>' for url in images[1])
        images[1] = ["".join(tags)]
    cells = images if file_format == "parquet" else map(";".join, images)
    title = f"新款纯棉短袖圆领宽松夏季上衣 {digest[:6]}"
    return [str(6 * 10**11 + number), f"S{number // 50}", title, f"女装/{number % 900}", *cells]


def write_catalogue(path, listing_count, file_format):
    rows = (make_row(number, file_format) for number in range(listing_count))
    if file_format == "parquet":
        types = [pa.string()] * 4 + [pa.list_(pa.string())] * 2
        with pq.ParquetWriter(path, pa.schema(zip(HEADERS, types, strict=True))) as writer:
            for group in batched(rows, 50_000, strict=False):
                writer.write(pa.record_batch([*zip(*group, strict=True)], schema=writer.schema))
    elif file_format == "xlsx":
        options = {"constant_memory": True, "strings_to_urls": False}
        with xlsxwriter.Workbook(path, options) as workbook:
            sheet = workbook.add_worksheet()
            sheet.write_row(0, 0, HEADERS)
            for index, row in enumerate(rows, 1):
                sheet.write_row(index, 0, row)
    else:
        with path.open("w", encoding="gbk", newline="") as file:
            csv.writer(file).writerow(HEADERS)
            csv.writer(file).writerows(rows)


def measure_loading(path, listing_count, engine):
    """Return wall seconds, processor seconds and the driver's peak MB. Spark's start counts."""
    settings = Settings(
        input={"encoding": "gbk"},
        http={"image_hosts": ["*.example.com"]},
        spark={"sql_engine": engine},
    )
    output = Output.open(str(path.with_name("out")), create=True)
    started_at, processor_start = time.monotonic(), time.process_time()
    source = open_input(str(path), output, settings, had_images=False)
    with (
        Cluster() as cluster,
        open_session(output, settings, cluster, input_bytes=source.size_bytes) as session,
    ):
        source.register(session, "input")
        assert session.count_rows("input WHERE uri IS NOT NULL") == listing_count * IMAGE_COUNT
        wall_seconds = time.monotonic() - started_at
        children = psutil.Process().children(recursive=True)
        child_seconds = sum(sum(child.cpu_times()[:4]) for child in children)
    peak_megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
    return wall_seconds, time.process_time() - processor_start + child_seconds, peak_megabytes


def call_in_new_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("listing_counts", type=int, nargs="+")
    parser.add_argument("--formats", nargs="+", choices=FILE_NAMES, default=["csv", "parquet"])
    parser.add_argument("--engine", choices=["spark", "duckdb"], default="spark")
    arguments = parser.parse_args()
    print("| Format | Listings | File, MB | Wall, s | Processor, s | Driver's Python, MB |")
    print("|---|---|---|---|---|---|")
    for file_format in arguments.formats:
        for count in arguments.listing_counts:
            with TemporaryDirectory() as directory:
                path = Path(directory, FILE_NAMES[file_format])
                call_in_new_process(write_catalogue, path, count, file_format)
                wall, processor, peak = call_in_new_process(
                    measure_loading, path, count, arguments.engine
                )
                size = path.stat().st_size // 10**6
            print(
                f"| {file_format} | {count:,} | {size:,} | {wall:.0f} | {processor:.1f} | {peak} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
