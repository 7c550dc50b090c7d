"""The filters that the page and the export share, as conditions on the queue's `hit` table."""

from typing import Any, Self
from urllib.parse import urlencode

from pydantic import BaseModel

from mser_ocr.review.choices import LevelFilter, StateFilter, VerdictFilter
from mser_ocr.tables.review_views import NOTICE_STATUS
from mser_ocr.text import fold_text

IS_SHOWN = "state IN ('new', 'open', 'returned')"
IS_FLAGGED = "(level <> 'exempt' OR verdict = 'confirmed')"
# A claim that returns after its notice needs a new one.
NEEDS_NOTICE = f"""({IS_SHOWN} AND verdict = 'confirmed'
    AND (issued_at IS NULL OR {NOTICE_STATUS} = 'returned'))"""

# Any other value of these three filters is compared with the column of the same name.
_CONDITIONS = {
    "flagged": IS_FLAGGED,
    "present": IS_SHOWN,
    "unnotified": NEEDS_NOTICE,
    "notified": f"issued_at IS NOT NULL AND {NOTICE_STATUS} = 'notified'",
    "overdue": f"issued_at IS NOT NULL AND {NOTICE_STATUS} = 'overdue'",
    "undecided": "verdict IS NULL",
    "any": "true",
}


def get_default_verdict(state: StateFilter) -> VerdictFilter:
    """The other states follow up on hits, most of which are already decided."""
    return "undecided" if state in ("present", "new", "open") else "any"


class Filters(BaseModel, frozen=True):
    level: LevelFilter = "flagged"
    state: StateFilter = "present"
    verdict: VerdictFilter | None = None
    category: str = ""
    seller: str = ""
    unknown_seller: bool = False
    search: str = ""

    @property
    def effective_verdict(self) -> VerdictFilter:
        return self.verdict or get_default_verdict(self.state)

    def replace_fields(self, **changes: Any) -> Self:
        return self.model_validate(self.model_dump() | changes)

    def build_url(self, path: str, **parameters: object) -> str:
        query = urlencode(self.model_dump(exclude_defaults=True) | parameters)
        return f"{path}?{query}" if query else path

    def build_choice_condition(self) -> str:
        """SQL for `level`, `state` and `verdict`, whose values are validated literals."""
        choices = {"level": self.level, "state": self.state, "verdict": self.effective_verdict}
        return " AND ".join(
            _CONDITIONS.get(value, f"{column} = '{value}'") for column, value in choices.items()
        )

    def build_text_condition(self) -> tuple[str, dict[str, object]]:
        """SQL for the free-text filters, and its parameters."""
        conditions, parameters = ["true"], dict[str, object]()
        for column, value in (("category", self.category), ("seller_id", self.seller)):
            if value:
                conditions.append(f"{column} = ${column}")
                parameters[column] = value
        if self.unknown_seller:
            conditions.append("seller_id IS NULL")
        if search := self.search.strip():
            forms = {f"search_{n}": s for n, s in enumerate({search.lower(), fold_text(search)})}
            is_match = " OR ".join(f"contains(searched_text, ${name})" for name in forms)
            conditions.append(f"rank IN (SELECT rank FROM occurrence WHERE {is_match})")
            parameters |= forms
        return " AND ".join(conditions), parameters
