"""One audit's hits in an in-memory DuckDB database, kept current with verdicts and notices.

A hit is one term of one rule in one image of one listing, however often it occurs there.

| Table | A row is |
|---|---|
| `hit` | A hit, with the columns that filters need. `rank` is its position in the queue. |
| `occurrence` | A row of `tracked_hits`, with its hit's `rank` |
| `hit_verdict_key` | A verdict key that can decide the hit of that `rank` |
| `signed_url` | The URL, with its credentials, from which a hit's `uri` is fetched |
| `latest_verdict` | The latest verdict of one key |
| `unreadable_image` | An image that failed or was only partly decoded, with its listings |
| `extract_run` | One extract run's counts |
"""

import weakref
from contextlib import ExitStack
from threading import Lock

import numpy as np
import pyarrow as pa

from mser_ocr.compliance.categories import get_default_advice, get_default_severity
from mser_ocr.review.append_log import Record
from mser_ocr.review.notice_log import NoticeLog
from mser_ocr.review.verdicts import VerdictLog
from mser_ocr.tables.audit_catalog import build_query_catalog
from mser_ocr.tables.audit_verdicts import join_verdicts
from mser_ocr.tables.duckdb_views import connect_duckdb
from mser_ocr.tables.output import Output
from mser_ocr.tables.review_schemas import REVIEW_SCHEMAS
from mser_ocr.tables.review_views import NOTICE_JOIN

# `id` follows from what the hit is, so a page left open over a new audit cannot decide another.
_LOAD_HITS = """
    CREATE TYPE hit_level AS ENUM ('prohibited', 'needs_proof', 'exempt');
    CREATE TYPE hit_state AS ENUM ('new', 'open', 'returned', 'fixed', 'delisted');
    CREATE TYPE hit_verdict AS ENUM ('confirmed', 'dismissed');
    CREATE TABLE loaded AS
    SELECT * REPLACE (coalesce(product_category, '') AS product_category,
            nullif(seller_id, '') AS seller_id, level::hit_level AS level),
        hash(listing_key, uri, content_hash, rule, term, level = 'exempt', product_category) AS id
    FROM tracked_hits"""

# The order depends on neither verdicts nor filters, so it never changes under a reviewer.
_RANK_HITS = """
    CREATE TABLE ranked AS
    WITH merged AS (
        SELECT id, arg_min(rowid, level) AS worst_row, count(*) AS repeat_count,
            min(level) AS level, max(severity) AS severity, max(score) AS score,
            bool_or(state = 'returned') AS has_returned, min(hash(listing_key)) AS listing,
            min(hash(uri)) AS image, min(box[2]) AS top
        FROM loaded GROUP BY id
    ), listing_groups AS (
        SELECT listing, severity, level, bool_or(has_returned) AS has_returned, max(score) AS score
        FROM merged GROUP BY ALL
    )
    SELECT id, worst_row, repeat_count, row_number() OVER (
        ORDER BY m.level = 'exempt', m.severity DESC, m.level, g.has_returned DESC, g.score DESC,
            m.listing, image, top, id)::INTEGER AS rank
    FROM merged m JOIN listing_groups g USING (listing, severity, level);

    CREATE TABLE hit AS
    SELECT rank, r.id, repeat_count, listing_key, seller_id, category, level,
        state::hit_state AS state, since, first_seen, fixed_at,
        content_hash, rule, term, product_category, earlier_hashes,
        hash(content_hash, rule, term, product_category) AS verdict_key,
        verdict::hit_verdict AS verdict, reviewer, note, decided_at, verdict_hash,
        NULL::TIMESTAMPTZ AS issued_at, NULL::TIMESTAMPTZ AS deadline
    FROM ranked r JOIN loaded l ON l.rowid = worst_row ORDER BY rank;

    CREATE TABLE occurrence AS
    SELECT rank, uri, listing_id, seller_id, title, term, level, severity, basis, advice, reason,
        text, context, box, frame, score, unreadable, evidence, evidence_region, evidence_missing,
        width, height,
        -- Without a URL's query, which can hold credentials.
        lower(concat_ws(chr(10), term, context, title, listing_id, seller_id,
            split_part(uri, '?', 1))) AS searched_text
    FROM loaded JOIN ranked USING (id) ORDER BY rank;
    DROP TABLE loaded; DROP TABLE ranked;

    CREATE TABLE hit_verdict_key AS
    SELECT rank, verdict_key FROM hit
    UNION ALL SELECT rank, hash(unnest(earlier_hashes), rule, term, product_category) FROM hit;
    CREATE TABLE signed_url AS
    SELECT uri, fetch_url FROM fetch_urls SEMI JOIN occurrence USING (uri);
    CREATE TABLE latest_verdict AS
    SELECT *, hash(content_hash, rule, term, product_category) AS verdict_key
    FROM latest_verdicts"""

_LOAD_IMAGES = """
    CREATE TABLE extract_run AS SELECT started_at, ok, no_text, failed FROM runs;
    CREATE TABLE unreadable_image AS
    SELECT uri, code, message, count(listing_id) AS listing_count,
        (list({'id': listing_id, 'seller_id': seller_id, 'title': title} ORDER BY listing_id)
            FILTER (listing_id IS NOT NULL))[:3] AS listings
    FROM (
        SELECT uri, coalesce(error.code, 'partial') AS code, error.message
        FROM images WHERE status = 'failed' OR partial
    ) LEFT JOIN listings USING (uri) GROUP BY uri, code, message ORDER BY uri"""

_APPLY_VERDICTS = f"""
    BEGIN;
    CREATE TEMP TABLE changed_key AS
    SELECT *, hash(content_hash, rule, term, product_category) AS verdict_key FROM changes;
    DELETE FROM latest_verdict WHERE verdict_key IN (SELECT verdict_key FROM changed_key);
    INSERT INTO latest_verdict BY NAME FROM changed_key WHERE verdict IS NOT NULL;
    CREATE TEMP TABLE affected_hit AS
    SELECT rank, content_hash, rule, term, product_category, earlier_hashes FROM hit
    WHERE rank IN (SELECT rank FROM hit_verdict_key SEMI JOIN changed_key USING (verdict_key));
    UPDATE hit SET verdict = j.verdict, reviewer = j.reviewer, note = j.note,
        decided_at = j.decided_at, verdict_hash = j.verdict_hash
    FROM ({join_verdicts("affected_hit", "latest_verdict")}) j WHERE hit.rank = j.rank;
    COMMIT"""

_APPLY_NOTICES = f"""
    UPDATE hit h SET issued_at = n.issued_at, deadline = n.deadline
    FROM changes n WHERE {NOTICE_JOIN}"""


class HitDatabase:
    def __init__(self, output: Output, verdicts: VerdictLog, notices: NoticeLog) -> None:
        self._verdicts, self._notices = verdicts, notices
        self._update_lock = Lock()
        # The last entry of each log that the tables are known to reflect.
        self.verdict_sequence, self.notice_sequence = verdicts.last_sequence, 0
        catalog = build_query_catalog(output, _LOAD_HITS + _RANK_HITS + _LOAD_IMAGES)
        resources = ExitStack()
        # A newer database can replace this one at any time: the last request to use it closes it.
        weakref.finalize(self, resources.close)
        self._connection = resources.enter_context(connect_duckdb(output, catalog))
        self._connection.execute("SET GLOBAL TimeZone = 'UTC'")  # for every cursor
        self._connection.execute(_LOAD_HITS)
        self._fill_rule_defaults()
        self._connection.execute(_RANK_HITS)
        self._connection.execute(_LOAD_IMAGES)
        categories = self.query_rows("SELECT DISTINCT category FROM hit ORDER BY 1")
        self.categories: list[str] = [row["category"] for row in categories]
        self.unreadable_count = self.query_count("FROM unreadable_image")

    def _fill_rule_defaults(self) -> None:
        """An audit of format 1 stored no severity or advice."""
        for row in self.query_rows(
            "SELECT DISTINCT category, level FROM loaded WHERE severity IS NULL"
        ):
            self._connection.execute(
                """UPDATE loaded SET severity = $severity, advice = $advice
                WHERE severity IS NULL AND category = $category AND level = $level""",
                row
                | {
                    "severity": get_default_severity(row["category"], row["level"]),
                    "advice": get_default_advice(row["category"]),
                },
            )

    def query_table(self, query: str, **parameters: object) -> pa.Table:
        with self._connection.cursor() as cursor:
            return cursor.sql(query, params=parameters or None).to_arrow_table()

    def query_rows(self, query: str, **parameters: object) -> list[Record]:
        return self.query_table(query, **parameters).to_pylist()

    def query_count(self, query: str, **parameters: object) -> int:
        return self.query_table(f"SELECT count(*) FROM ({query})", **parameters)[0][0].as_py()

    def query_ranks(self, condition: str, **parameters: object) -> np.ndarray:
        """The ranks of the hits that satisfy `condition`, ascending."""
        table = self.query_table(f"SELECT rank FROM hit WHERE {condition}", **parameters)
        return np.sort(table["rank"].to_numpy(), kind="stable")

    def apply_log_changes(self) -> None:
        with self._update_lock:
            verdicts, verdict_sequence = self._verdicts.list_changes(self.verdict_sequence)
            self._apply_changes(_APPLY_VERDICTS, "verdicts", verdicts)
            self.verdict_sequence = verdict_sequence
            notices, notice_sequence = self._notices.list_changes(self.notice_sequence)
            self._apply_changes(_APPLY_NOTICES, "notices", notices)
            self.notice_sequence = notice_sequence

    def _apply_changes(self, statement: str, table: str, changes: list[Record]) -> None:
        if changes:
            with self._connection.cursor() as cursor:
                cursor.register("changes", pa.Table.from_pylist(changes, REVIEW_SCHEMAS[table]))
                cursor.execute(statement)
