"""The catalogs that include the audit's tables and views."""

from functools import partial

import pyarrow as pa

from mser_ocr.scope import get_policy_date, is_in_force
from mser_ocr.tables.audit_schemas import AUDIT_SCHEMAS
from mser_ocr.tables.audit_sources import Audit, get_latest_audit, list_audit_files
from mser_ocr.tables.audit_views import build_audit_views
from mser_ocr.tables.catalog import Catalog, build_extract_catalog
from mser_ocr.tables.history import build_history_catalog
from mser_ocr.tables.inventory import Inventory
from mser_ocr.tables.output import Output
from mser_ocr.tables.parquet_files import read_columns
from mser_ocr.tables.run_table import build_run_table
from mser_ocr.tables.views import DUCKDB, Dialect


def build_audit_catalog(
    output: Output, dialect: Dialect, audit: Audit, through: int | None = None
) -> Catalog:
    """Every view, with the hits as of `audit` and the images as of extract run `through`."""
    tables = {
        "rules_in_force": partial(_read_rules_in_force, output, audit.run),
        "runs": partial(build_run_table, output),
    }
    return (
        build_extract_catalog(output, dialect, through)
        | build_history_catalog(output)
        | Catalog(list_audit_files(output, audit), build_audit_views(audit), {**tables})
    )


def build_full_catalog(output: Output, dialect: Dialect) -> Catalog:
    return build_audit_catalog(output, dialect, get_latest_audit(output))


def build_query_catalog(output: Output, query: str) -> Catalog:
    """Only what `query` depends on, or everything if it names nothing, as SHOW TABLES does."""
    catalog = build_full_catalog(output, DUCKDB)
    required = catalog.restrict_to(query)
    return required if required.files or required.tables else catalog


def read_rules(output: Output, audit_run: int) -> pa.Table:
    schema, files = AUDIT_SCHEMAS["rules"], Inventory(output).list_run_files("rules", audit_run)
    return pa.concat_tables([schema.empty_table(), *read_columns(output.stores, schema, files)])


def _read_rules_in_force(output: Output, audit_run: int) -> pa.Table:
    rules, today = read_rules(output, audit_run), get_policy_date()
    dates = (rules[name].to_pylist() for name in ("effective_from", "effective_until"))
    mask = [is_in_force(start, end, today) for start, end in zip(*dates, strict=True)]
    return rules.filter(pa.array(mask, pa.bool_()))
