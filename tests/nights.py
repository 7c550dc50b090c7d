"""The real extract job with a fake recogniser: a JPEG's text is its comment."""

import io
from dataclasses import dataclass

from PIL import Image

from mser_ocr.cli.extract import build_settings
from mser_ocr.ocr.decode import DecodeError, decode_frames
from mser_ocr.page import Char, Line, Page
from mser_ocr.pipeline.extract.job import run_extract
from mser_ocr.pipeline.extract.task_engine import EngineProvider
from mser_ocr.pipeline.publish.compaction import compact_output
from mser_ocr.pipeline.spark import Cluster
from mser_ocr.settings import SparkSettings
from mser_ocr.stopwatch import Stopwatch
from mser_ocr.tables.output import Output
from tests.support import query_rows, remove_file, write_file


def encode_image(text, padding=""):
    """`padding` changes the bytes but not the text, as re-encoding does."""
    file = io.BytesIO()
    Image.linear_gradient("L").save(file, "JPEG", comment=f"{text}|{padding}".encode())
    return file.getvalue()


class FakeEngine:
    device = "fake"

    def __init__(self, settings):
        self.settings, self.stopwatch = settings, Stopwatch()

    def read_images(self, images):
        return [self.read_image(data) for data in images]

    def read_image(self, data):
        try:
            decoded = decode_frames(data, self.settings)
        except DecodeError as error:
            return Page.from_error(error.code, str(error))
        text = Image.open(io.BytesIO(data)).info["comment"].decode().partition("|")[0]
        chars = [Char(c, 1.0, [20 * n, 0, 20 * n + 20, 20]) for n, c in enumerate(text)]
        right = 20 * len(text)
        line = Line(text, 1.0, [0, 0, right, 0, right, 20, 0, 20], 0, chars)
        return Page.from_lines(256, 256, [line], [], partial=decoded.partial)


class FakeEngineProvider(EngineProvider):
    def ship_models(self, cluster):
        pass

    def get_engine(self):
        return FakeEngine(self.settings.ocr)


class InProcessCluster(Cluster):
    """Runs tasks in this process, so that a night on DuckDB needs no JVM."""

    def count_task_slots(self):
        return 1

    def run_tasks(self, tasks, work, title=None):
        return [work(task) for task in tasks]


@dataclass
class Marketplace:
    """Images, manifests and an OUTPUT under `root`."""

    root: str
    cluster: Cluster
    sql_engine: str = "auto"

    @property
    def output(self):
        return f"{self.root}/out"

    def upload(self, name, text=None, padding=""):
        write_file(f"{self.root}/{name}", encode_image(text or name, padding))

    def delete(self, name):
        remove_file(f"{self.root}/{name}")

    def export(self, name, rows, header="uri,listing_id,seller_id"):
        """`rows` are separated by spaces."""
        write_file(f"{self.root}/{name}", "\n".join([header, *rows.split(), ""]))

    def build_settings(self, **flags):
        spark = SparkSettings(sql_engine=self.sql_engine)
        return build_settings(None, **flags).model_copy(update={"spark": spark})

    def extract(self, source="in", fingerprint="fake", **flags):
        settings = self.build_settings(**flags)
        engines = FakeEngineProvider(settings, fingerprint)
        *_, summary = run_extract(
            f"{self.root}/{source}", self.output, settings, self.cluster, engines
        )
        assert summary.planned == summary.ok + summary.no_text + summary.failed
        assert summary.listed == summary.planned + summary.unchanged
        return summary

    def compact(self):
        compact_output(Output.open(self.output))

    def query(self, sql):
        return query_rows(self.output, sql)

    def get_images(self):
        """Each image's text, or its error code, by file name."""
        rows = self.query("SELECT parse_filename(uri), coalesce(error.code, text) FROM images")
        assert len(rows) == len(dict(rows))
        return dict(rows)

    def get_listings(self, view="listings"):
        """In the format of `export`, sorted."""
        rows = self.query(f"SELECT parse_filename(uri), listing_id, seller_id FROM {view}")
        return " ".join(sorted(",".join(value or "" for value in row) for row in rows))
