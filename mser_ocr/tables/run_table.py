"""The `runs` view: the counts and times of each extract run and of the last audit that followed."""

from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from typing import Any

import pyarrow as pa

from mser_ocr.tables.arrow import TIMESTAMP
from mser_ocr.tables.output import Output

_EXTRACT_COUNTS = ("listed", "unchanged", "planned", "ok", "no_text", "failed", "removed")
_STATES = ("new", "open", "returned", "fixed", "delisted")
_SCHEMA = pa.schema(
    {
        "run": pa.int32(),
        "input": pa.string(),
        "started_at": TIMESTAMP,
        "finished_at": TIMESTAMP,
        **dict.fromkeys(_EXTRACT_COUNTS, pa.int64()),
        "extract_seconds": pa.float64(),
        "audit_run": pa.int32(),
        "audited_at": TIMESTAMP,
        **dict.fromkeys((*_STATES, "undecided"), pa.int64()),
        "audit_seconds": pa.float64(),
        "dt": pa.string(),
        "published_at": TIMESTAMP,
        "publish_seconds": pa.float64(),
    }
)


def get_publication_path(audit_run: int) -> str:
    """The file that records the first complete publication of an audit."""
    return f"runs/audit/run={audit_run}/publication.json"


def build_run_table(output: Output) -> pa.Table:
    def read_summaries(job: str) -> list[Any]:
        paths = (f"runs/{job}/run={run}/summary.json" for run in output.list_runs(f"runs/{job}"))
        return list(filter(None, pool.map(output.read_json, paths)))

    with ThreadPoolExecutor(16) as pool:
        audits = {s["extract_run"]: s for s in read_summaries("audit") if not s.get("abandoned")}
        rows = pool.map(
            lambda summary: _build_row(output, summary, audits.get(summary["run"])),
            read_summaries("extract"),
        )
        return pa.Table.from_pylist(list(rows), _SCHEMA)


def _build_row(output: Output, extract: Any, audit: Any) -> dict[str, Any]:
    row = {name: extract.get(name) for name in ("run", "input", *_EXTRACT_COUNTS)}
    row["started_at"] = datetime.fromisoformat(extract["planned_at"])
    row["finished_at"] = datetime.fromisoformat(extract["finished_at"])
    row["extract_seconds"] = (row["finished_at"] - row["started_at"]).total_seconds()
    if audit:
        row |= audit["states"] | {
            "audit_run": audit["run"],
            "audited_at": datetime.fromisoformat(audit["finished_at"]),
            "undecided": audit["undecided"],
            "audit_seconds": audit.get("seconds"),
        }
    if publication := audit and output.read_json(get_publication_path(audit["run"])):
        row |= {
            "dt": publication["dt"],
            "published_at": datetime.fromisoformat(publication["finished_at"]),
            "publish_seconds": publication["seconds"],
        }
    return row
