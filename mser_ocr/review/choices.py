"""Option values and defaults. The command line imports this module, so it imports no library."""

from typing import Literal

LevelFilter = Literal["flagged", "prohibited", "needs_proof", "exempt"]
StateFilter = Literal[
    "present", "new", "open", "returned", "fixed", "delisted", "unnotified", "notified", "overdue"
]
VerdictFilter = Literal["undecided", "confirmed", "dismissed", "any"]
Language = Literal["zh", "en"]

# Excel becomes slow with the thumbnails of more listings than this.
DEFAULT_EXPORT_LISTINGS = 2000
DEFAULT_DEADLINE_DAYS = 7
MAX_DEADLINE_DAYS = 365
