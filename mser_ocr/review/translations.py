"""Messages and times as one reader expects them."""

import tomllib
from dataclasses import dataclass
from datetime import date, datetime, time, tzinfo
from functools import cache
from pathlib import Path

from mser_ocr.compliance.translations import translate_to_chinese
from mser_ocr.review.choices import Language


@cache
def load_catalog() -> dict[str, dict[str, dict[str, str]]]:
    return tomllib.loads(Path(__file__).with_name("translations.toml").read_text("utf-8"))


@dataclass(frozen=True)
class Translations:
    """A `time_zone` of None is this machine's."""

    language: Language
    time_zone: tzinfo | None = None

    def __getitem__(self, key: str) -> str:
        return load_catalog()["messages"][key][self.language]

    def translate_value(self, value: str | None) -> str:
        """A stored level, state, category, basis or reason. A team's own text is unchanged."""
        if translations := load_catalog()["values"].get(value or ""):
            return translations[self.language]
        return translate_to_chinese(value or "") if self.language == "zh" else value or ""

    def translate_error(self, code: str | None) -> str:
        errors = load_catalog()["errors"]
        return errors.get(code or "", errors["unknown"])[self.language]

    def to_local_time(self, instant: datetime) -> datetime:
        return instant.astimezone(self.time_zone)

    def to_instant(self, day: date, clock_time: time = time.min) -> datetime:
        return datetime.combine(day, clock_time, self.time_zone).astimezone(self.time_zone)

    def get_today(self) -> date:
        return datetime.now(self.time_zone).date()

    def format_date(self, instant: datetime) -> str:
        return f"{self.to_local_time(instant):%Y-%m-%d}"

    def format_time(self, instant: datetime) -> str:
        return f"{self.to_local_time(instant):%Y-%m-%d %H:%M}"

    def format_time_zone(self, instant: datetime) -> str:
        offset = f"{self.to_local_time(instant):%:z}"
        return self["china_time"] if offset == "+08:00" else self["utc_offset"].format(offset)
