"""`mser-ocr nightly`."""

from inspect import signature

from mser_ocr.cli.audit import (
    ForgetRules,
    JsonFlag,
    RememberedDefaultRules,
    RememberedRuleFiles,
    build_rule_options,
)
from mser_ocr.cli.extract import (
    AbandonUnfinished,
    Columns,
    Encoding,
    ImageHosts,
    InputArgument,
    InputName,
    MaxFailedShare,
    MaxRemovedShare,
    Reread,
    ShardSize,
    Snapshot,
    build_settings,
    extract,
)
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
from mser_ocr.cli.publish import PartitionDate
from mser_ocr.errors import TooManyFailures

# `nightly` declares every flag of `extract`, and each overrides the setting of its name.
_EXTRACT_FLAGS = signature(extract).parameters.keys() - {"source", "output", "config"}


def nightly(
    source: InputArgument,
    output: OutputArgument,
    rules: RememberedRuleFiles = None,
    default_rules: RememberedDefaultRules = None,
    forget_rules: ForgetRules = False,
    day: PartitionDate = None,
    as_json: JsonFlag = False,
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
    """Extract, audit and publish, in one Spark application.

    Exit status: 2 bad input, 3 a safety stop, 4 too many failed images, 1 any other error.
    """
    arguments = locals()
    from mser_ocr.pipeline.nightly import format_nightly_summary, run_nightly
    from mser_ocr.pipeline.spark import Cluster

    settings = build_settings(config, **{name: arguments[name] for name in _EXTRACT_FLAGS})
    rule_options = build_rule_options(rules, default_rules, forget_rules, settings)
    with Cluster() as cluster:
        summary = run_nightly(
            source, output, rule_options, settings, cluster, day.date() if day else None
        )
    print(summary.model_dump_json() if as_json else format_nightly_summary(summary))
    if summary.too_many_failures:
        raise TooManyFailures(summary.too_many_failures)
