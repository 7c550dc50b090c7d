"""The `repair` command."""

from mser_ocr.cli.extract import build_settings
from mser_ocr.cli.options import (
    Config,
    DeviceName,
    Model,
    OutputArgument,
    SecondReaderName,
    open_output,
)


def repair(
    output: OutputArgument,
    model: Model = None,
    second_reader: SecondReaderName = None,
    device: DeviceName = None,
    config: Config = None,
) -> None:
    """Rebuild the table files that are missing from OUTPUT, reading their images again."""
    from mser_ocr.pipeline.audit.repair import repair_audit
    from mser_ocr.pipeline.extract.repair import repair_extract
    from mser_ocr.pipeline.extract.task_engine import EngineProvider
    from mser_ocr.pipeline.spark import Cluster

    settings = build_settings(config, model=model, second_reader=second_reader, device=device)
    tables = open_output(output, settings)
    tables.prepare_for_writing()
    with Cluster() as cluster:
        actions = list(repair_extract(tables, cluster, EngineProvider.from_settings(settings)))
    actions += repair_audit(tables, needs_rescan=bool(actions))
    print("\n".join(actions) or "No file is missing.")
