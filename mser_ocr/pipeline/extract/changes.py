"""The SQL that selects the images to read or revalidate, and the limits behind a refusal."""

from mser_ocr.page import DECODER_VERSION
from mser_ocr.pipeline.extract.listings import HAS_DETAILS
from mser_ocr.pipeline.sql.session import SqlSession
from mser_ocr.settings import OcrSettings, Settings
from mser_ocr.tables.extract_schemas import RETRYABLE_CODES

# An image that the input gives two versions has an unknown version. Spark sorts to aggregate
# strings: the hint spares it a sort before the shuffle, and the hash makes the other one fast,
# since URIs share a long prefix.
LISTED_IMAGES = f"""
    SELECT uri, CASE WHEN min(etag) = max(etag) THEN max(etag) END AS etag,
        CASE WHEN min(size) = max(size) THEN max(size) END AS size,
        max(fetch_url) AS fetch_url, bool_or(is_alone) AS is_alone
    FROM (SELECT /*+ REPARTITION(uri) */ uri, etag, size, fetch_url, NOT {HAS_DETAILS} AS is_alone
        FROM mentions WHERE uri IS NOT NULL)
    GROUP BY xxhash64(uri), uri"""

CHANGED_FETCH_URLS = """
    SELECT l.uri, l.fetch_url FROM listed l LEFT JOIN fetch_urls f ON f.uri = l.uri
    WHERE l.fetch_url IS DISTINCT FROM f.fetch_url"""


def describe_limits(ocr: OcrSettings) -> str:
    """Everything but its bytes that decides whether an image is refused or read in part."""
    return (
        f"decoder={DECODER_VERSION} max_bytes={ocr.max_bytes} max_pixels={ocr.max_pixels} "
        f"max_frames={ocr.max_frames}"
    )


def select_changed_images(session: SqlSession, settings: Settings, model: str, night: int) -> str:
    """The query for the rows of the shard lists. `night` counts this input's runs."""
    quote, period = session.quote_literal, settings.extract.revalidation_nights
    is_due = f"""NOT (startswith(uri, 'http') AND
        {session.build_hash("uri")} % {period} <> {night % period})"""
    return f"""
        WITH compared AS (
            SELECT l.uri, l.etag, l.size, l.fetch_url, k.content_hash,
                coalesce(v.validator, k.validator) AS validator,
                l.etag IS NOT NULL AND (
                    l.etag IS DISTINCT FROM k.etag OR coalesce(l.size <> k.size, false)
                ) AS is_changed,
                coalesce(k.status = 'failed' OR f.uri IS NOT NULL, false) AS has_failed,
                k.uri IS NULL OR coalesce(k.error.code IN {RETRYABLE_CODES}, false)
                    OR (l.etag IS NULL AND k.validator IS NULL)
                    OR ((k.status = 'failed' OR k.partial OR k.skipped_frames > 0)
                        AND k.limits IS DISTINCT FROM {quote(describe_limits(settings.ocr))})
                    OR ({settings.extract.reread}
                        AND (k.status = 'failed' OR k.model IS DISTINCT FROM {quote(model)}))
                    AS is_unread
            FROM listed l
            LEFT JOIN images k ON k.uri = l.uri
            LEFT JOIN validators v ON v.uri = l.uri AND v.run_id > k.run_id
            LEFT JOIN previous_attempts f ON f.uri = l.uri AND f.status = 'failed'
        )
        SELECT uri, etag, size, fetch_url, has_failed AND NOT is_changed AS is_retry,
            CASE WHEN NOT (is_changed OR is_unread) THEN validator END AS validator,
            CASE WHEN NOT (is_changed OR is_unread) THEN content_hash END AS content_hash
        FROM compared WHERE is_changed OR is_unread OR (validator IS NOT NULL AND {is_due})"""
