"""A shop whose images are real files and whose text is given, so that no OCR is needed."""

import hashlib
import io
from dataclasses import asdict
from datetime import UTC, datetime

import pyarrow as pa
from PIL import Image, ImageDraw

from mser_ocr.compliance.rule import Rule
from mser_ocr.page import Char, Line, Page
from mser_ocr.pipeline.audit.job import run_audit
from mser_ocr.pipeline.publish.compaction import compact_tables
from mser_ocr.pipeline.sql.engines import open_session
from mser_ocr.settings import Settings
from mser_ocr.tables.arrow import to_parquet
from mser_ocr.tables.audit_catalog import build_query_catalog
from mser_ocr.tables.duckdb_views import connect_duckdb
from mser_ocr.tables.log_files import get_entry_uri
from mser_ocr.tables.output import Output
from mser_ocr.tables.run_registry import RunRegistry
from mser_ocr.tables.schemas import SCHEMAS

INK = (200, 30, 30)
LONG_ID = "6123456789012345678"
MARKUP = "<img src=x onerror=alert(1)>"
RULES = (
    Rule(id="best", category="superlative", basis="广告法 9(3)", terms="全网最低 顶级"),
    Rule(id="patent", category="data", level="needs_proof", basis="广告法 12", terms="专利技术"),
    Rule(id="cure", category="medical", terms="消炎", except_product_categories="药品"),
)


def draw_text_image(text, top=100):
    """A 40-pixel block of ink for each character. Returns the file and what OCR would read."""
    image = Image.new("RGB", (800, top + 300), "white")
    chars = [Char(c, 1.0, [200 + 40 * n, top, 240 + 40 * n, top + 40]) for n, c in enumerate(text)]
    for char in chars:
        ImageDraw.Draw(image).rectangle(char.box, INK)
    file = io.BytesIO()
    image.save(file, "JPEG", comment=text.encode())
    right = chars[-1].box[2]
    line = Line(text, 1.0, [200, top, right, top, right, top + 40, 200, top + 40], 0, chars)
    return file.getvalue(), Page.from_lines(*image.size, [line], [])


def edit_rule(rule, **fields):
    return Rule(**rule.model_dump() | fields)


class Shop:
    """Collects one night's changes, which `run_extract` stores as the extract job would."""

    def __init__(self, root, cluster, settings=None):
        self.root, self.cluster, self.settings = root, cluster, settings or Settings()
        self.output = Output.open(f"{root}/out", create=True)
        self._pending = {"images": [], "listings": [], "removals": [], "fetch_urls": []}

    def get_uri(self, name):
        return name if "://" in name else f"{self.root}/images/{name}"

    def upload_file(self, name, data):
        self.output.stores.get_store(self.get_uri(name)).replace(
            self.get_uri(name), io.BytesIO(data)
        )

    def show_text(self, name, text, top=100):
        self.show_file(name, *draw_text_image(text, top))

    def show_file(self, name, data, page):
        self.upload_file(name, data)
        self.add_reading(name, page, hashlib.sha256(data).hexdigest())

    def fail_reading(self, name, code, content_hash=None):
        self.add_reading(name, Page.from_error(code, "could not be read"), content_hash)

    def add_reading(self, name, page, content_hash):
        identity = {"uri": self.get_uri(name), "content_hash": content_hash, "etag": content_hash}
        self._pending["images"].append(asdict(page) | identity | {"read_at": datetime.now(UTC)})

    def list_image(self, listing_id, name, seller_id="s1", category="家电", title=None, key=None):
        """Adds an image to tonight's rows of a listing. With no `name`, the listing has none."""
        row = {"listing_id": listing_id, "seller_id": seller_id, "category": category}
        row |= {"title": title, "listing_key": key or listing_id, "is_ended": False}
        self._pending["listings"].append(row | {"uri": name and self.get_uri(name)})

    def end_listing(self, listing_key):
        self._pending["listings"].append({"listing_key": listing_key, "is_ended": True})

    def drop_image(self, name):
        """Records that the image has left its last listing."""
        self.end_listing("image:" + hashlib.md5(self.get_uri(name).encode()).hexdigest())

    def remove_image(self, name):
        self._pending["removals"].append({"uri": self.get_uri(name)})

    def sign_url(self, url, signature):
        self._pending["fetch_urls"].append({"uri": url, "fetch_url": url + signature})

    def run_extract(self):
        registry = RunRegistry(self.output, "extract")
        run, now = registry.get_latest_run() + 1, datetime.now(UTC).isoformat()
        failed = sum(row["status"] == "failed" for row in self._pending["images"])
        summary = {
            "run": run,
            "planned_at": now,
            "finished_at": now,
            "planned": len(self._pending["images"]),
            "ok": len(self._pending["images"]) - failed,
            "no_text": 0,
            "failed": failed,
            "removed": len(self._pending["removals"]),
            "changed_listings": len(self._pending["listings"]),
        }
        registry.create_plan(run, {"planned_at": now})
        for table, rows in self._pending.items():
            if rows:
                stored = pa.Table.from_pylist([r | {"run_id": run} for r in rows], SCHEMAS[table])
                self.output.store.create(
                    self.output.get_part_uri(table, run, 0), to_parquet(stored)
                )
                rows.clear()
        registry.finish_run(run, summary)

    def run_audit(self, rules=RULES, **options):
        return run_audit(self.output.root, rules, self.settings, self.cluster, **options)

    def run_night(self, rules=RULES):
        self.run_extract()
        return self.run_audit(rules)

    def open_session(self):
        return open_session(self.output, self.settings, self.cluster)

    def run_compaction(self):
        with self.open_session() as session:
            return compact_tables(session)

    def query_rows(self, sql):
        with connect_duckdb(self.output, build_query_catalog(self.output, sql)) as connection:
            return connection.sql(sql).fetchall()

    def get_states(self):
        """By listing id, or by file name for an image that is its own listing."""
        name = "coalesce(listing_id, regexp_extract(uri, '[^/]*$'))"
        rows = self.query_rows(f"SELECT DISTINCT {name}, state FROM tracked_hits")
        assert len(rows) == len(dict(rows))
        return dict(rows)

    def record_verdict(self, condition, verdict):
        """Stores `verdict` for the one hit that matches the SQL `condition`."""
        columns = ("content_hash", "rule", "term", "product_category")
        [key] = self.query_rows(f"SELECT DISTINCT {', '.join(columns)} FROM hits WHERE {condition}")
        [(sequence,)] = self.query_rows("SELECT coalesce(max(sequence), 0) + 1 FROM verdicts")
        row = {name: value or "" for name, value in zip(columns, key, strict=True)}
        row |= {"sequence": sequence, "verdict": verdict, "decided_at": datetime.now(UTC)}
        entry = to_parquet(pa.Table.from_pylist([row], SCHEMAS["verdicts"]))
        self.output.store.create(get_entry_uri(self.output, "verdicts", sequence), entry)
