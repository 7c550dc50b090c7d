"""The `extract` command, and the options that `nightly` shares with it."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from mser_ocr.cli.options import (
    Config,
    Detector,
    DeviceName,
    Model,
    OutputArgument,
    Preset,
    Recogniser,
    SecondReaderName,
)

if TYPE_CHECKING:
    from mser_ocr.settings import Settings

InputArgument = Annotated[
    str,
    Argument(
        metavar="INPUT", help="A catalogue export, or a directory or bucket prefix of images."
    ),
]
ImageHosts = Annotated[
    list[str] | None,
    Option(
        "--image-host",
        metavar="HOST",
        help="A host that images may be fetched from, such as *.example.com. Repeatable.",
    ),
]
Columns = Annotated[
    list[str] | None,
    Option(
        "--column",
        metavar="FIELD=HEADER",
        help="FIELD is uri, listing_id, seller_id, category, title, etag or size. Repeatable.",
    ),
]
Encoding = Annotated[
    str | None, Option("--encoding", metavar="NAME", help="Of a text manifest. Default: UTF-8.")
]
InputName = Annotated[
    str | None,
    Option(
        "--input-name",
        metavar="NAME",
        help="Identifies the manifest across nights. Default: by its listings or images.",
    ),
]
ShardSize = Annotated[int | None, Option("--shard-size", help="Images in each task and file.")]
Snapshot = Annotated[
    bool,
    Option("--snapshot", help="The manifest is complete: remove what this input no longer names."),
]
Reread = Annotated[
    bool, Option("--reread", help="Read again what another model read, and what failed.")
]
AbandonUnfinished = Annotated[
    bool, Option("--abandon-unfinished", help="Close an unfinished run as it is, and plan anew.")
]
MaxRemovedShare = Annotated[
    float | None,
    Option(
        "--max-removed-share",
        help="Stop if more of the known images, listings or sellers are gone. Default: 0.25.",
    ),
]
MaxFailedShare = Annotated[
    float | None, Option("--max-failed-share", help="Fail if more of the run's images fail.")
]


def build_settings(config: Path | None, **flags: object) -> Settings:
    """Each flag overrides the setting of its name. None and False mean that it was not given."""
    from mser_ocr.settings import Settings, load_settings

    given = {name: value for name, value in flags.items() if value is not False}
    defaults = Settings()
    sections = {
        section: {
            name: given.pop(name) for name in dict(getattr(defaults, section)) if name in given
        }
        for section in ("ocr", "input", "extract", "http")
    }
    assert not given, f"flags with no setting: {sorted(given)}"
    return load_settings(config, **sections)


def extract(
    source: InputArgument,
    output: OutputArgument,
    image_hosts: ImageHosts = None,
    columns: Columns = None,
    encoding: Encoding = None,
    input_name: InputName = None,
    shard_size: ShardSize = None,
    snapshot: Snapshot = False,
    reread: Reread = False,
    abandon_unfinished: AbandonUnfinished = False,
    max_removed_share: MaxRemovedShare = None,
    max_failed_share: MaxFailedShare = None,
    preset: Preset = None,
    detector: Detector = None,
    recogniser: Recogniser = None,
    model: Model = None,
    second_reader: SecondReaderName = None,
    device: DeviceName = None,
    config: Config = None,
) -> None:
    """Read new and changed images into Parquet, on Spark."""
    from mser_ocr.pipeline.extract.job import run_extract
    from mser_ocr.pipeline.extract.summary import check_failures, format_extract_summary
    from mser_ocr.pipeline.spark import Cluster

    settings = build_settings(
        config,
        image_hosts=image_hosts,
        columns=columns,
        encoding=encoding,
        input_name=input_name,
        shard_size=shard_size,
        snapshot=snapshot,
        reread=reread,
        abandon_unfinished=abandon_unfinished,
        max_removed_share=max_removed_share,
        max_failed_share=max_failed_share,
        preset=preset,
        detector=detector,
        recogniser=recogniser,
        model=model,
        second_reader=second_reader,
        device=device,
    )
    with Cluster() as cluster:
        summaries = run_extract(source, output, settings, cluster)
    print(format_extract_summary(summaries[-1]))
    check_failures(summaries, settings)
