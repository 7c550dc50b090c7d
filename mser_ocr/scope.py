"""When a rule is in force. `check` and the `hits` view both decide it here."""

from datetime import date, datetime, timedelta, timezone

_CHINA_STANDARD_TIME = timezone(timedelta(hours=8))


def get_policy_date(instant: datetime | None = None) -> date:
    """The date that decides which rules are in force: China's, whatever the machine's time zone."""
    return (instant or datetime.now(_CHINA_STANDARD_TIME)).astimezone(_CHINA_STANDARD_TIME).date()


def is_in_force(effective_from: date | None, effective_until: date | None, day: date) -> bool:
    """Both dates are inclusive, and None means unbounded."""
    return (effective_from or date.min) <= day <= (effective_until or date.max)
