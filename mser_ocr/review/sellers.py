"""The queue and the notices, summarised by seller."""

from mser_ocr.review.append_log import Record
from mser_ocr.review.choices import StateFilter
from mser_ocr.review.database import HitDatabase
from mser_ocr.review.filters import IS_SHOWN, Filters
from mser_ocr.review.queue import PAGE_SIZE

_FOLLOW_UP_STATES: tuple[StateFilter, ...] = (
    "unnotified",
    "notified",
    "overdue",
    "returned",
    "fixed",
)


def build_column_filters(filters: Filters) -> dict[str, Filters]:
    """The filters that each column counts and links to.

    Follow-up columns ignore `filters`, because a notice covers all of a seller's confirmed hits.
    """
    return {"matching": filters} | {state: Filters(state=state) for state in _FOLLOW_UP_STATES}


def list_sellers(database: HitDatabase, filters: Filters, page_number: int) -> list[Record]:
    """One page of sellers, the one with the worst matching hit first.

    `first_column` names the seller's first non-zero count.
    """
    text_condition, parameters = filters.build_text_condition()
    conditions = {
        name: column_filters.build_choice_condition()
        for name, column_filters in build_column_filters(filters).items()
    }
    conditions["matching"] += " AND matches_text"
    counts = ", ".join(f"count(*) FILTER ({sql}) AS {name}" for name, sql in conditions.items())
    sellers = database.query_rows(
        f"""SELECT seller_id, {counts}, min(rank) FILTER ({conditions["matching"]}) AS worst_rank,
            count(*) FILTER ({IS_SHOWN} AND verdict = 'confirmed') AS confirmed,
            count(*) OVER () AS seller_count
        FROM (SELECT *, {text_condition} AS matches_text FROM hit)
        GROUP BY seller_id HAVING bool_or(matches_text) AND {" + ".join(conditions)} > 0
        ORDER BY worst_rank NULLS LAST, overdue DESC, unnotified DESC, seller_id
        LIMIT {PAGE_SIZE} OFFSET {(page_number - 1) * PAGE_SIZE}""",
        **parameters,
    )
    return [seller | {"first_column": next(filter(seller.get, conditions))} for seller in sellers]
