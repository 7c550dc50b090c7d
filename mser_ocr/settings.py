"""Every setting, validated: demessages, then a TOML file, then flags."""

import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, ValidationError

from mser_ocr.errors import InputError, read_utf8
from mser_ocr.methods import PRESETS, DetectorName, Preset, RecogniserName


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class OcrSettings(Section):
    preset: Preset = "default"
    detector: DetectorName | None = None
    recogniser: RecogniserName | None = None
    model: Path | None = None
    second_reader: str | None = None
    device: str = Field(default="auto", pattern=r"^(auto|cpu|cuda(:\d+)?)$")
    mser: bool = True
    max_bytes: int = Field(default=64_000_000, gt=0)
    max_pixels: int = Field(default=100_000_000, gt=0)
    max_frames: int = Field(default=16, gt=0)

    @property
    def methods(self) -> tuple[DetectorName, RecogniserName]:
        """The preset's detector and recogniser, unless `detector` or `recogniser` is set."""
        detector, recogniser = PRESETS[self.preset]
        return self.detector or detector, self.recogniser or recogniser


class InputSettings(Section):
    # "FIELD=HEADER" entries, as for --column.
    columns: tuple[str, ...] = ()
    # The encoding of text manifests. None means UTF-8.
    encoding: str | None = None


class ExtractSettings(Section):
    # Identifies the input across nights. None identifies it by the listings or images that it
    # shares with earlier inputs.
    input_name: str | None = Field(default=None, min_length=1)
    # Each URL is revalidated once in this many runs.
    revalidation_nights: int = Field(default=1, gt=0)
    shard_size: int | None = Field(default=None, gt=0)
    snapshot: bool = False
    reread: bool = False
    abandon_unfinished: bool = False
    max_removed_share: float = Field(default=0.25, ge=0, le=1)
    max_failed_share: float | None = Field(default=None, ge=0, le=1)
    image_timeout: float = Field(default=120, gt=0)


class S3Settings(Section):
    dialect: Literal["aws", "oss"] = "aws"
    attempts: int = Field(default=6, gt=0)


class HttpSettings(Section):
    # Hosts that images may be fetched from, on any port. "*.example.com" matches subdomains.
    image_hosts: tuple[str, ...] = ()
    # Concurrent requests to one host from each task.
    connections_per_host: int = Field(default=16, gt=0)
    # Seconds for one request, from connecting to the last byte.
    timeout: float = Field(default=30, gt=0)
    attempts: int = Field(default=3, gt=0)


class SparkSettings(Section):
    # "auto" runs the jobs' SQL on DuckDB if the master is local and the data is small.
    sql_engine: Literal["auto", "spark", "duckdb"] = "auto"


HostName = Annotated[
    str, StringConstraints(to_lower=True, pattern=r"^[A-Za-z0-9-]+(\.[A-Za-z0-9-]+)+$")
]


class RuleSettings(Section):
    # Links to these domains and their subdomains do not lead buyers off the platform.
    platform_domains: tuple[HostName, ...] = (
        "taobao.com",
        "tmall.com",
        "tmall.hk",
        "tb.cn",
        "liangxinyao.com",
        "alicdn.com",
    )
    # A file written by `mser-ocr train-claims`. None selects the packaged model.
    claim_model: Path | None = None


class Settings(Section):
    ocr: OcrSettings = OcrSettings()
    input: InputSettings = InputSettings()
    extract: ExtractSettings = ExtractSettings()
    rules: RuleSettings = RuleSettings()
    s3: S3Settings = S3Settings()
    http: HttpSettings = HttpSettings()
    spark: SparkSettings = SparkSettings()


def load_settings(file: Path | None, **flags: dict[str, Any]) -> Settings:
    """`flags` holds a dictionary for each section, in which None means that no flag was given."""
    try:
        values = tomllib.loads(read_utf8(file)) if file else {}
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{file} is not valid TOML: {error}") from error
    try:
        merged = Settings.model_validate(values).model_dump()
        for section, overrides in flags.items():
            merged[section] |= {
                name: value for name, value in overrides.items() if value is not None
            }
        return Settings.model_validate(merged)
    except ValidationError as error:
        messages = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
        raise InputError(f"bad setting: {'; '.join(messages)}") from error
